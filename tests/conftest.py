import importlib.metadata
import os
import shutil
from pathlib import Path

# Each process would take most of a GPU, and training there does not repeat bit for bit.
os.environ.setdefault("JAX_PLATFORMS", "cpu")
# Compilation is most of the suite's time, and these flags make it three times as fast.
# `make lowest-check` sets GCART_TEST_OPTIMIZE, to test with XLA's default optimization too.
if not os.environ.get("GCART_TEST_OPTIMIZE"):
    _XLA_FLAGS = [
        os.environ.get("XLA_FLAGS", ""),
        "--xla_backend_optimization_level=0",
        "--xla_llvm_disable_expensive_passes=true",
        "--xla_cpu_parallel_codegen_split_count=1",
    ]
    # An unknown flag aborts the process, and later versions may lack this one.
    if importlib.metadata.version("jaxlib").startswith("0.10."):
        _XLA_FLAGS.append("--xla_cpu_use_fusion_emitters=false")
    os.environ["XLA_FLAGS"] = " ".join(_XLA_FLAGS).strip()

import jax
import numpy as np
import pytest
from jaxtyping import install_import_hook

# The named axes in these modules' signatures are checked on every call.
install_import_hook(
    [
        "gcart_jax.arrays",
        "gcart_jax.evaluation.camera_corruptions",
        "gcart_jax.evaluation.corrupt_images",
        "gcart_jax.evaluation.corruptions",
        "gcart_jax.evaluation.plugin_corruptions",
        "gcart_jax.frontends",
        "gcart_jax.models",
        "gcart_jax.ops.bins",
        "gcart_jax.ops.cell_tables",
        "gcart_jax.ops.convolution",
        "gcart_jax.ops.convolution_layout",
        "gcart_jax.ops.cpu.convolution",
        "gcart_jax.ops.cpu.padding",
        "gcart_jax.ops.cpu.pooling",
        "gcart_jax.ops.grids",
        "gcart_jax.ops.lookup",
        "gcart_jax.ops.normalization",
        "gcart_jax.ops.pooling",
        "gcart_jax.ops.pyramid",
        "gcart_jax.ops.reductions",
        "gcart_jax.ops.soft_histogram",
        "gcart_jax.ops.srgb",
        "gcart_jax.training.augment",
        "gcart_jax.training.classification_loss",
        "gcart_jax.training.consistency",
        "gcart_jax.training.extra_augment",
    ],
    "beartype.beartype",
)
jax.config.update("jax_numpy_rank_promotion", "raise")


def pytest_report_header():
    return f"JAX_PLATFORMS={os.environ['JAX_PLATFORMS']!r}; set it empty to use a GPU"


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """The tests share compiled programs with each other, and nothing with the user."""
    shared = tmp_path_factory.getbasetemp()
    shared = shared.parent if "PYTEST_XDIST_WORKER" in os.environ else shared
    os.environ["GCART_CACHE_DIR"] = str(shared / "cache")
    os.environ["JAX_COMPILATION_CACHE_DIR"] = str(shared / "compiled")
    jax.config.update("jax_compilation_cache_dir", str(shared / "compiled"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


@pytest.fixture(scope="session")
def reference():
    """Outputs of the authors' PyTorch code on synthetic inputs. README.md here describes them."""
    with np.load(Path(__file__).parent / "helpers" / "gcart.npz") as stored:
        return dict(stored)


@pytest.fixture(scope="session")
def tiny_config(tmp_path_factory):
    """A config file for three epochs of three steps, the last one short, on 22 small images."""
    from tests.helpers.datasets import write_tiny_config

    return write_tiny_config(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="session")
def finished_run(tiny_config, tmp_path_factory):
    """An unbroken run of `tiny_config`. A test that changes a run uses `run_copy`."""
    from gcart_jax.cli.main import main

    path = tmp_path_factory.mktemp("runs") / "finished"
    assert main(["train", "--config", str(tiny_config), "--out", str(path)]) == 0
    return path


@pytest.fixture
def run_copy(finished_run, tmp_path):
    return Path(shutil.copytree(finished_run, tmp_path / "a run [é]"))


@pytest.fixture
def run_cli(capsys):
    """Run a command that must succeed, and return what it printed."""
    from gcart_jax.cli.main import main

    def run(*arguments):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        assert status == 0, printed.err
        return printed.out

    return run


@pytest.fixture
def run_cli_expect_error(capsys):
    """Run a command that must fail with one line, apart from progress bars, and return the line."""
    from gcart_jax.cli.main import main

    def run(*arguments):
        capsys.readouterr()
        assert main([str(argument) for argument in arguments]) != 0
        lines = [line for line in capsys.readouterr().err.split("\n") if line and "\r" not in line]
        assert len(lines) == 1
        assert lines[0].startswith("error: ")
        return lines[0]

    return run
