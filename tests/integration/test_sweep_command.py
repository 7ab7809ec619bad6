"""`gcart sweep`: failures, resumption and shared compilations."""

import json
import shutil

import jax
import pytest


def write_sweep(directory, **sweep):
    path = directory / "sweep.yaml"
    path.write_text(json.dumps({"sweep": sweep}))
    return path


@pytest.mark.parametrize(
    ("flags", "expected"),
    [(["--data.source", "absent"], "absent"), (["--shard", "2/2"], "I from 0 to N - 1")],
)
def test_invalid_sweep_creates_no_output(run_cli_expect_error, tmp_path, flags, expected):
    sweep = write_sweep(tmp_path, methods=["he"])
    out = tmp_path / "out"
    assert expected in run_cli_expect_error("sweep", "--config", sweep, "--out", out, *flags)
    assert not out.exists()


def test_sweep_continues_after_a_failure_and_resumes_without_compiling(
    run_cli_expect_error, run_cli, tiny_config, tmp_path
):
    grid = {"train.learning_rate": [1e38, 0.05]}
    sweep = write_sweep(tmp_path, methods=["gcart"], seeds=[1], suites=["clean"], grid=grid)
    out = tmp_path / "out"
    command = ("sweep", "--config", sweep, "--config", tiny_config, "--out", out)
    message = run_cli_expect_error(*command)
    assert "1 of 2 runs" in message
    assert "NaN" in message
    results = sorted(out.glob("*/evaluations/*"))
    assert [result.name for result in results] == ["clean-step9.json", "paper-step9.json"]

    moved_source = shutil.copytree(tiny_config.with_name("images"), tmp_path / "moved")
    modification_time = results[0].stat().st_mtime_ns
    compiled_names = []

    def record_compilation(event, seconds, fun_name="", **_):
        if "backend_compile" in event:
            compiled_names.append(fun_name)

    jax.monitoring.register_event_duration_secs_listener(record_compilation)
    try:
        jax.jit(lambda: 1)()  # Shows that the listener sees compilations.
        output = run_cli(
            *command,
            "--data.source",
            moved_source,
            "--train.learning_rate=0.05",
            "--sweep.seeds=[1, 2]",
        )
    finally:
        jax.monitoring.unregister_event_duration_listener(record_compilation)
    assert compiled_names == ["jit(<lambda>)"], "another seed must compile nothing"
    assert output.count("This run is finished") == 1
    assert results[0].stat().st_mtime_ns == modification_time
    assert len(list(out.glob("*/evaluations/*"))) == 4
