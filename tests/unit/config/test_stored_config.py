"""In a run's config.yaml, only the user's edits must have an effect."""

import json

import pytest

from gcart_jax.config.keys import build_config
from gcart_jax.config.loading import format_config, list_built_in_configs, load_config
from gcart_jax.errors import ConfigError

SGD = {"train.optimiser": "sgd", "train.learning_rate": 0.1}


@pytest.mark.parametrize("name", list_built_in_configs())
def test_copy_of_a_stored_config_keeps_the_unused_keys_of_built_in_configs(name, write_config):
    config = load_config([name], SGD)
    assert load_config([write_config(format_config(config))]) == config


def test_stored_config_keeps_the_unused_keys_of_its_run_but_not_edits(write_config, tmp_path):
    config = build_config({"train.momentum": 0.123})
    (tmp_path / "run.json").write_text(json.dumps({"config": config.to_dict()}))
    assert load_config([write_config(format_config(config))]) == config
    with pytest.raises(ConfigError, match=r"train\.momentum has no effect"):
        load_config([write_config(format_config(config).replace("0.123", "0.5"))])


def test_copy_of_a_stored_config_keeps_a_pretrained_architecture(write_config):
    config = build_config({"backbone.pretrained": "timm/x", "backbone.block": "bottleneck"})
    assert load_config([write_config(format_config(config))]) == config


def test_optimizer_edited_in_a_stored_config_needs_a_rate(tmp_path):
    config = load_config(["gcart", "cpu"])
    (tmp_path / "run.json").write_text(json.dumps({"config": config.to_dict()}))
    path = tmp_path / "config.yaml"
    path.write_text(format_config(config).replace("muon", "adam"))
    with pytest.raises(ConfigError, match="Set a rate for adam"):
        load_config([path])
    assert load_config([path], {"train.learning_rate": 1e-3}).train.optimiser == "adam"
