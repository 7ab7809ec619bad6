import pytest

from gcart_jax.config.keys import COMPONENT_REGISTRIES, TASKS, get_config_fields
from gcart_jax.config.reference import list_settings
from tests.helpers.plugin_files import CURVE_PLUGIN, unregister_plugins, write_and_load_plugin


def find_settings(key, **options):
    return [setting for setting in list_settings(**options) if setting.key == key]


def test_every_key_is_listed_with_a_help_text():
    expected = {"task", "frontend.kind", "backbone.kind"}
    expected |= {key for task in TASKS.values() for key in get_config_fields(task)}
    for section, registry in COMPONENT_REGISTRIES.items():
        for kind in registry.built_in_names:
            expected |= get_config_fields(registry[kind], prefix=f"{section}.").keys()
    assert {setting.key for setting in list_settings()} == expected
    assert [setting.key for setting in list_settings() if not setting.help.endswith(".")] == []


def test_entry_has_the_default_bounds_and_conditions():
    (setting,) = find_settings("train.momentum")
    assert (setting.default, setting.bounds) == (0.9, {"at_least": 0, "below": 1})
    assert setting.tasks == ("classify", "enhance", "adapt")
    assert setting.conditions[0] == "train.optimiser is sgd or muon"


def test_kinds_share_an_entry_only_if_their_declarations_are_equal():
    defaults = {setting.kinds: setting.default for setting in find_settings("frontend.bins")}
    assert defaults == {("gcart", "gcart_levels"): 16, ("gcart_plus",): 16, ("soft_he",): 64}


@pytest.mark.parametrize("include_plugins", [False, True])
def test_plugin_kinds_are_listed_only_on_request(tmp_path, include_plugins):
    write_and_load_plugin(tmp_path / "curve.py", CURVE_PLUGIN.format("values"))
    try:
        (setting,) = find_settings("frontend.kind", include_plugins=include_plugins)
    finally:
        unregister_plugins("edited")
    assert ("edited" in setting.choices) == include_plugins
