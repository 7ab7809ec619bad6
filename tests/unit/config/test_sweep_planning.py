import re

import pytest

from gcart_jax.config.loading import list_built_in_configs, load_config
from gcart_jax.config.schema import ClassifierConfig, flatten_config
from gcart_jax.config.sweeps import plan_sweep
from gcart_jax.errors import ConfigError

GRID = {"frontend.bins": [4, 8], "backbone": {"widths": [[1, 2, 3, 4], [5, 6, 7, 8]]}}


@pytest.fixture
def write_sweep(write_config):
    return lambda **sweep: write_config({"sweep": sweep})


def list_grid_points(path, flags):
    """Return each run's `frontend.bins`, or None if it has no such key, and its first width."""
    return [
        (getattr(config.frontend, "bins", None), config.backbone.widths[0])
        for config in plan_sweep([path], flags).configs
    ]


def test_paper_sweep_has_nine_methods_and_three_seeds():
    configs = plan_sweep(["sweeps/paper"], {}).configs
    assert len(configs) == 27
    assert {config.seed for config in configs} == {42, 43, 44}
    assert all(config == load_config([config.name], {"seed": config.seed}) for config in configs)


@pytest.mark.parametrize(
    "sweep", [name for name in list_built_in_configs("sweeps") if "cone" not in name]
)
def test_cpu_recipe_overrides_every_sweep(sweep):
    cpu_recipe = load_config(["cpu"])
    original, overridden = (plan_sweep(files, {}).configs for files in ([sweep], [sweep, "cpu"]))
    assert [(config.frontend, config.seed) for config in original] == [
        (config.frontend, config.seed) for config in overridden
    ]
    assert {config.backbone for config in overridden} == {cpu_recipe.backbone}
    assert {config.train for config in overridden} == {cpu_recipe.train}


def test_recipes_merge_as_in_training():
    first = plan_sweep(["sweeps/paper", "fast", "small_resnet"], {}).configs[0]
    assert first == load_config([first.name, "fast", "small_resnet"])


def test_hyperparameter_sweep_varies_one_key_on_a_holdout():
    configs = plan_sweep(["sweeps/hyperparameters"], {"seed": "1"}).configs
    changed = [
        set(config.get_differences(ClassifierConfig(seed=1))) - {"data.holdout"}
        for config in configs[1:]
    ]
    assert sorted(map(len, changed)) == [0] + [1] * 11
    assert {config.data.holdout for config in configs} == {5000}


def test_method_file_is_resolved_relative_to_the_sweep_file(write_sweep, tmp_path):
    (tmp_path / "mine.yaml").write_text("name: mine\nfrontend: {kind: gamma, gamma: 4}")
    (config,) = plan_sweep([write_sweep(methods=["mine.yaml"])], {}).configs
    assert (config.name, config.frontend.gamma, config.seed) == ("mine", 4, 42)


def test_shards_cover_every_run_once():
    plan = plan_sweep(["sweeps/paper"], {})
    sharded = [config for index in range(4) for config in plan.shard(f"{index}/4").configs]
    assert sorted(map(repr, sharded)) == sorted(map(repr, plan.configs))


def test_grid_is_a_cartesian_product(write_sweep):
    path = write_sweep(methods=["gcart", "he"], seeds=[1], grid=GRID)
    assert list_grid_points(path, {}) == [(4, 1), (4, 5), (8, 1), (8, 5), (None, 1), (None, 5)]


def test_flags_override_grid_keys_and_lists(write_sweep):
    path = write_sweep(methods=["gcart", "he"], seeds=[1], grid=GRID)
    flags = {"frontend.bins": "3", "sweep.methods": "[gcart]"}
    assert list_grid_points(path, flags) == [(3, 1), (3, 5)]


@pytest.mark.parametrize(
    ("sweep", "expected"),
    [
        ({"methods": ["gcrat"]}, "gcrat is neither"),
        ({"methods": ["he", "cpu"]}, "cpu sets no name"),
        ({"methods": []}, "at least one entry"),
        ({"seeds": [1]}, "No --config sets sweep.methods"),
        ({"methods": ["he"], "seed": [1]}, "Unknown key 'sweep.seed'"),
        ({"methods": ["he"], "seeds": ["x"]}, "seed must be an integer"),
        ({"methods": ["he"], "suites": ["fog"]}, "got 'fog'"),
        ({"methods": ["he"], "grid": {"frontend.bins": [4]}}, "Unknown config key"),
        ({"methods": ["he"], "grid": {"train.epochs": 4}}, "must be a list of values"),
        ({"methods": ["he"], "grid": {"train.epochs": [1, 0]}}, "at least 1"),
        ({"methods": ["he"], "grid": {f"k{n}": [1, 2] for n in range(40)}}, "limit is 10,000"),
    ],
)
def test_invalid_sweep_is_rejected(write_sweep, sweep, expected):
    with pytest.raises(ConfigError, match=re.escape(expected)):
        plan_sweep([write_sweep(**sweep)], {})


def test_method_config_cannot_override_a_sweep(write_sweep):
    with pytest.raises(ConfigError, match=r"cannot set frontend\.kind"):
        plan_sweep([write_sweep(methods=["he"]), "gcart"], {})


@pytest.mark.parametrize("section", ["train", "sweep.grid.train"])
def test_sweep_rejects_a_key_that_no_run_uses(write_config, section):
    value = [0.5] if "grid" in section else 0.5
    path = write_config({"sweep.methods": ["gcart", "he"], f"{section}.momentum": value})
    with pytest.raises(ConfigError, match=r"train\.momentum has no effect.*my config\.yaml"):
        plan_sweep([path], {})


def test_sweep_does_not_repeat_a_run_for_a_grid_key_that_it_ignores(write_config):
    grid = {"frontend.histogram": ["soft", "hard"], "frontend.bandwidth": [0.1, 0.2]}
    plan = plan_sweep([write_config({"sweep.methods": ["gcart"], "sweep.grid": grid})], {})
    actual = [
        dict(flatten_config(config.to_dict()))["frontend.bandwidth"] for config in plan.configs
    ]
    assert actual == [0.1, 0.2, 0.01]


def test_sweep_over_optimizers_needs_rates(write_config):
    path = write_config({"sweep.methods": ["he"], "sweep.grid.train.optimiser": ["adam", "muon"]})
    with pytest.raises(ConfigError, match="Set a rate for adam"):
        plan_sweep([path, "fast"], {})
