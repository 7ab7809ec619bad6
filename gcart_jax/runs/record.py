"""Parsing a run's run.json."""

import json
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from gcart_jax.config.enhancer import EnhancerConfig
from gcart_jax.config.keys import COMPONENT_REGISTRIES, build_config
from gcart_jax.config.schema import ClassifierConfig, Config, flatten_config
from gcart_jax.errors import ModelError, wrap_errors
from gcart_jax.runs.layout import FORMAT_VERSION, RECORD_FILE
from gcart_jax.runs.run import ClassifierRun, DataRecord, EnhancerRun, LabeledDataRecord, Run

_MAX_RECORD_BYTES = 10_000_000
_PARSE_ERRORS = (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError)
_TYPES_BY_CONFIG: dict[type[Config], tuple[type[Run], type[DataRecord]]] = {
    ClassifierConfig: (ClassifierRun, LabeledDataRecord),
    EnhancerConfig: (EnhancerRun, DataRecord),
}


def read_run(directory: Path) -> Run:
    """Open the run in `directory`.

    Args:
        directory: A directory with a run.json.

    Returns:
        A `ClassifierRun` or an `EnhancerRun`.

    Raises:
        GcartError: If run.json is invalid, has a later format, or needs an unregistered plug-in.
    """
    path = directory / RECORD_FILE
    with wrap_errors(f"Cannot read {path}", *_PARSE_ERRORS):
        if path.stat().st_size > _MAX_RECORD_BYTES:
            raise ModelError(f"it is larger than {_MAX_RECORD_BYTES:,} bytes")
        record = json.loads(path.read_bytes())
        version = record["format_version"]
        if version not in range(1, FORMAT_VERSION + 1):
            raise ModelError(
                f"it has format version {version}, and this release reads up to {FORMAT_VERSION}; "
                "upgrade gcart-jax"
            )
        values = dict(flatten_config(record["config"]))
        _check_plugins_registered(values, record.get("plugins", {}))
        config = build_config(values, is_stored=True)
        run_type, record_type = next(
            types for base, types in _TYPES_BY_CONFIG.items() if isinstance(config, base)
        )
        if record["data"].keys() == {field.name for field in fields(record_type)}:
            return run_type(directory, config, record_type(**record["data"]))
        from gcart_jax.runs.migrations import migrate_data_record

        return run_type(directory, config, migrate_data_record(record["data"], record_type))


def _check_plugins_registered(values: Mapping[str, Any], origins: Mapping[str, str]) -> None:
    for section, registry in COMPONENT_REGISTRIES.items():
        kind = values.get(registry.key)
        if kind and not registry.has(kind):
            origin = origins.get(section) or "the file that registers it"
            raise ModelError(
                f"its {registry.key}, {kind}, needs a plug-in. If you trust {origin}, "
                "pass it as --plugin, or import it first"
            )
