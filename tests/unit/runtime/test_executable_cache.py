"""The executable cache. Each `launch` has new in-memory state, as a new process would."""

import logging
import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental.compilation_cache.compilation_cache import reset_cache
from numpy.testing import assert_allclose

from gcart_jax.runtime import compilation, executable_cache, executable_store
from gcart_jax.runtime.dispatch import use_reference_implementations

VALUES = np.arange(4, dtype=np.float32)
traces = []


@dataclass(frozen=True)
class Settings:
    scale: object


def scale_values(settings, values):
    traces.append(settings)
    return {"scaled": jnp.sin(values) * settings.scale}


def launch(*, start_time_ns=None):
    compilation.command_start_time_ns = start_time_ns or time.time_ns()
    return compilation.jit_with_options(persistent=True, static_argnums=0)(scale_values)


def count_traces(function, scale=2.0, values=VALUES):
    """Check the result of one call, and return how many times it traced."""
    traces.clear()
    assert_allclose(function(Settings(scale), values)["scaled"], np.sin(values) * scale, rtol=1e-6)
    return len(traces)


@pytest.fixture(autouse=True)
def source_path(tmp_path, monkeypatch):
    """Makes this module the package, whose only source file is the returned one."""
    path = tmp_path / "package" / "module.py"
    path.parent.mkdir()
    path.write_text("VERSION = 1")
    monkeypatch.setattr(executable_cache, "_PACKAGE_NAME", __name__.partition(".")[0])
    monkeypatch.setattr(executable_cache, "_PACKAGE_DIRECTORY", path.parent)
    monkeypatch.setattr(compilation, "command_start_time_ns", None)
    return path


@pytest.fixture(autouse=True)
def cache_directory(tmp_path):
    previous_directory = jax.config.values["jax_compilation_cache_dir"]
    jax.config.update("jax_compilation_cache_dir", str(tmp_path / "compiled"))
    reset_cache()
    yield tmp_path / "compiled" / "executables"
    jax.config.update("jax_compilation_cache_dir", previous_directory)
    reset_cache()


def test_second_launch_does_not_trace():
    assert [count_traces(launch()) for _ in range(2)] == [1, 0]


def test_preloaded_entry_is_deserialized_once(monkeypatch):
    count_traces(launch())
    executable_cache.preload_recent_executables(time.time_ns())
    (future,) = executable_store._preloaded.values()
    future.result()
    monkeypatch.setattr(executable_store, "deserialize_and_load", None)
    assert count_traces(launch()) == 0


def test_entry_of_another_environment_is_not_preloaded(monkeypatch):
    count_traces(launch())
    monkeypatch.setattr("jaxlib.__version__", "0.0.1")
    executable_cache.preload_recent_executables(time.time_ns())
    assert not executable_store._preloaded


def test_cache_is_off_by_default(cache_directory):
    decorate = compilation.jit_with_options(persistent=True, static_argnums=0)
    assert [count_traces(decorate(scale_values)) for _ in range(2)] == [1, 1]
    assert not cache_directory.exists()


def test_entry_is_usable_if_jax_has_cached_the_computation():
    count_traces(compilation.jit_with_options(static_argnums=0)(scale_values))
    assert [count_traces(launch()) for _ in range(2)] == [1, 0]
    assert jax.config.values["jax_enable_compilation_cache"]


@pytest.mark.parametrize(
    "arguments",
    [{"scale": 3.0}, {"values": VALUES[:3]}, {"values": VALUES.astype(np.int32)}],
    ids=["static_value", "shape", "dtype"],
)
def test_each_signature_has_its_own_entry(arguments):
    function = launch()
    assert [count_traces(function), count_traces(function, **arguments)] == [1, 1]
    function = launch()
    assert [count_traces(function, **arguments), count_traces(function)] == [0, 0]


@pytest.mark.parametrize(
    "change", ["source", "version", "xla_flags", "cpu", "jax_config", "implementation"]
)
def test_changed_environment_invalidates_the_entry(change, source_path, monkeypatch):
    count_traces(launch())
    if change == "source":
        source_path.write_text("VERSION = 2")
    elif change == "version":
        monkeypatch.setattr("jaxlib.__version__", "0.0.1")
    elif change == "xla_flags":
        monkeypatch.setenv("XLA_FLAGS", "--xla_cpu_enable_fast_math=false")
    elif change == "cpu":
        monkeypatch.setattr("platform.machine", lambda: "other")
    contexts = {
        "jax_config": jax.default_matmul_precision("highest"),
        "implementation": use_reference_implementations(),
    }
    with contexts.get(change, nullcontext()):
        assert count_traces(launch()) == 1


def test_source_edited_after_the_start_is_not_cached(source_path, cache_directory):
    assert count_traces(launch(start_time_ns=source_path.stat().st_ctime_ns - 1)) == 1
    assert not cache_directory.exists()


def test_static_value_of_another_package_is_not_cached(cache_directory):
    assert [count_traces(launch(), np.float32(2)) for _ in range(2)] == [1, 1]
    assert not cache_directory.exists()


@pytest.mark.parametrize("damage", ["truncated", "flipped_bit", "other_key", "group_writable"])
def test_untrusted_entry_is_replaced_without_being_unpickled(damage, cache_directory, monkeypatch):
    count_traces(launch())
    (path,) = cache_directory.iterdir()
    content = path.read_bytes()
    if damage == "truncated":
        path.write_bytes(content[:-100])
    elif damage == "flipped_bit":
        path.write_bytes(content[:-100] + bytes([content[-100] ^ 1]) + content[-99:])
    elif damage == "other_key":
        count_traces(launch(), scale=3.0)
        (other_path,) = set(cache_directory.iterdir()) - {path}
        other_path.replace(path)
    else:
        path.chmod(0o660)
    payloads = []
    with monkeypatch.context() as patch:
        patch.setattr("pickle.loads", payloads.append)
        assert count_traces(launch()) == 1
    assert not payloads
    assert count_traces(launch()) == 0


def test_entry_of_another_user_is_ignored(monkeypatch):
    count_traces(launch())
    other_user_id = os.geteuid() + 1
    monkeypatch.setattr("os.geteuid", lambda: other_user_id)
    assert count_traces(launch()) == 1


def test_unwritable_cache_only_costs_time(cache_directory):
    cache_directory.parent.mkdir()
    cache_directory.write_text("A file in place of the directory.")
    function = launch()
    assert [count_traces(function), count_traces(function), count_traces(launch())] == [1, 0, 1]


def test_cache_errors_are_logged_at_debug_level(cache_directory, caplog, monkeypatch):
    cache_directory.parent.mkdir()
    cache_directory.write_text("A file in place of the directory.")
    logger = logging.getLogger("gcart_jax.runtime")
    monkeypatch.setattr(logger, "handlers", [caplog.handler])
    monkeypatch.setattr(logger, "propagate", False)
    with caplog.at_level(logging.DEBUG, logger.name):
        count_traces(launch())
        count_traces(launch(), np.float32(2))
    assert [message.split()[1] for message in caplog.messages] == ["load", "store", "cache"]
    assert {record.levelno for record in caplog.records} == {logging.DEBUG}


def test_least_recently_used_entry_is_evicted(cache_directory, monkeypatch):
    for scale in (2.0, 3.0):
        count_traces(launch(), scale)
    paths = list(cache_directory.iterdir())
    for path in paths:
        os.utime(path, (0, 0))
    total_bytes = sum(path.stat().st_size for path in paths)
    monkeypatch.setattr(executable_store, "_MAX_CACHE_BYTES", 1.25 * total_bytes)
    assert [count_traces(launch(), scale) for scale in (2.0, 4.0, 2.0, 3.0)] == [0, 1, 0, 1]
    assert len(list(cache_directory.iterdir())) == 2


def test_concurrent_calls_trace_once():
    function = launch()
    traces.clear()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: function(Settings(2.0), VALUES), range(4)))
    assert len(traces) == 1
