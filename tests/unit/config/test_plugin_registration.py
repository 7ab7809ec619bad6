from dataclasses import dataclass

import pytest

import gcart_jax
from gcart_jax.config.keys import COMPONENT_REGISTRIES, TASKS
from gcart_jax.config.plugins import load_plugin
from gcart_jax.errors import ConfigError


def test_registry_names_match_their_classes():
    for registry in COMPONENT_REGISTRIES.values():
        assert [config_class.kind for config_class in registry.values()] == list(registry)
    assert [config_class.task for config_class in TASKS.values()] == list(TASKS)


def test_built_in_kind_cannot_be_replaced():
    duplicate = dataclass(frozen=True)(type("Mine", (gcart_jax.FrontendConfig,), {"kind": "he"}))
    with pytest.raises(ConfigError, match="he is built in"):
        gcart_jax.register_frontend(duplicate)


def test_missing_plugin_file_is_named(tmp_path):
    with pytest.raises(ConfigError, match=r"absent\.py"):
        load_plugin(tmp_path / "absent.py")


def test_corruption_without_severities_is_rejected():
    with pytest.raises(ConfigError, match="function and a severity"):
        gcart_jax.register_suite("sensor", {"a": (max, [])})
