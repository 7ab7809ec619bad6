import pytest

from gcart_jax.config.loading import load_config
from gcart_jax.config.sweeps import plan_sweep


def test_gcart_plus_keeps_backbone_and_schedule_of_paper():
    differences = load_config(["gcart_plus"]).get_differences(load_config(["gcart"]))
    assert {key.split(".")[0] for key in differences} == {"name", "frontend", "augment"}


@pytest.mark.parametrize(
    ("earlier", "later"), [("gcart_plus", "gcart"), ("standardise", "he"), ("gcart_lut", "gcart")]
)
def test_later_method_replaces_all_settings_of_earlier_method(earlier, later):
    assert load_config([earlier, later]) == load_config([later])


def test_overriding_frontend_kind_keeps_augmentation():
    config = load_config(["gcart_plus"], {"frontend.kind": "he"})
    assert config.augment == load_config(["gcart_plus"]).augment


def test_ablation_sweep_uses_same_augmentation_for_all_runs():
    configs = plan_sweep(["sweeps/plus_ablation"], {}).configs
    assert {config.augment for config in configs} == {configs[0].augment}
    assert configs[0].augment.night > 0
    assert load_config(["gcart_plus"]).frontend in {config.frontend for config in configs}
    assert len(configs) == 6
