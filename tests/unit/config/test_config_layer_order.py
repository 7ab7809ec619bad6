import pytest

from gcart_jax.config.loading import load_config
from gcart_jax.config.methods import load_built_in_methods
from gcart_jax.errors import ConfigError


@pytest.mark.parametrize(
    "method",
    [name for name, config in load_built_in_methods().items() if config.task == "classify"],
)
def test_recipe_overrides_method_in_either_order(method):
    for recipe in ("demo", "pretrained", "cpu", "fast", "small_resnet"):
        assert load_config([recipe, method]) == load_config([method, recipe])
    combined = load_config(["cpu", method])
    recipe_only = load_config(["cpu"])
    assert (combined.get_method_values(), combined.backbone, combined.train) == (
        load_config([method]).get_method_values(),
        recipe_only.backbone,
        recipe_only.train,
    )


def test_later_built_in_method_replaces_the_task():
    assert load_config(["lantern", "he"]) == load_config(["he"])


@pytest.mark.parametrize("later_recipe", ["small_resnet", "demo", "pretrained"])
def test_recipe_with_another_optimizer_replaces_the_earlier_recipe(later_recipe):
    assert load_config(["gcart", "fast", later_recipe]) == load_config(["gcart", later_recipe])


def test_replaced_recipe_keeps_its_data_source():
    assert load_config(["demo", "cpu"]).data.source == "demo"


def test_fastnet_recipe_after_pretrained_is_rejected():
    with pytest.raises(ConfigError, match="pretrained is a ResNet"):
        load_config(["gcart", "pretrained", "fast"])
