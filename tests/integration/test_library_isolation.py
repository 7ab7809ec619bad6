"""The package's effects on a process that imports it as a library."""

import json
import re
import subprocess
import sys
import textwrap

import jax
import numpy as np
import pytest

import gcart_jax
from tests.helpers.executables import count_live_executables
from tests.helpers.paths import REPOSITORY_ROOT
from tests.helpers.photos import make_dark_photo, save_16_bit_image

LIBRARY_SCRIPT = """
    import json, logging, multiprocessing, signal, sys
    import jax, pyvips
    import gcart_jax

    def describe_global_state():
        return repr((
            logging.root.handlers, logging.root.level, pyvips.cache_get_max(),
            signal.getsignal(signal.SIGINT), signal.getsignal(signal.SIGTERM),
            sys.unraisablehook, jax.config.jax_compilation_cache_dir,
            pyvips.Image.svgload_buffer(b'<svg width="3" height="2"/>').width,
        ))

    def get_error_message(name):
        try:
            {"enhance": gcart_jax.enhance, "predict": model.predict}[name](sys.argv[2])
        except gcart_jax.GcartError as error:
            return str(error)

    names = ["enhance", "predict"]
    report = {"initial_state": describe_global_state()}
    model = gcart_jax.load(sys.argv[1])
    report["errors"] = list(map(get_error_message, names))
    report["final_state"] = describe_global_state()
    report["vips_cache_size"] = pyvips.cache_get_size()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        report["fork_errors"] = pool.map_async(get_error_message, names).get(30)
    print(json.dumps(report))
"""


def run_script(script, *arguments):
    command = [sys.executable, "-c", textwrap.dedent(script), *map(str, arguments)]
    result = subprocess.run(
        command, capture_output=True, text=True, timeout=120, cwd=REPOSITORY_ROOT
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def report(finished_run, tmp_path_factory):
    """The observations of a new process that enhances and classifies a 16-bit image."""
    photo = save_16_bit_image(
        make_dark_photo() * np.uint16(257), tmp_path_factory.mktemp("photo") / "a.png"
    )
    return json.loads(run_script(LIBRARY_SCRIPT, finished_run, photo))


def test_library_calls_preserve_global_state(report):
    assert report["errors"] == [None, None]
    assert report["final_state"] == report["initial_state"]


def test_library_calls_do_not_fill_the_libvips_cache(report):
    assert report["vips_cache_size"] < 3


def test_forked_process_raises_instead_of_deadlocking(report):
    enhance_error, predict_error = report["fork_errors"]
    assert 'get_context("spawn")' in enhance_error
    assert 'get_context("spawn")' in predict_error


def test_cli_is_reachable_after_importing_only_the_package():
    script = "import gcart_jax; raise SystemExit(gcart_jax.cli.main.main())"
    stdout = run_script(script, "sweep", "--config", "sweeps/paper", "--list")
    assert re.search(r"\b27 runs", stdout)


def test_cli_disables_the_autotune_cache(run_cli, finished_run, tmp_path):
    jax.config.update("jax_persistent_cache_enable_xla_caches", "all")
    run_cli("eval", "--run", finished_run, "--suite", "clean", "--out", tmp_path / "result.json")
    assert jax.config.jax_persistent_cache_enable_xla_caches == "none"


@pytest.mark.parametrize("method", ["gamma_2.2", "predict"])
def test_new_image_shapes_add_no_executables(finished_run, method):
    if method == "predict":
        function = gcart_jax.load(finished_run).predict
    else:
        function = gcart_jax.load_enhancer(method).enhance
    function(np.full((2, 5, 5, 3), 9, np.uint8))
    initial_count = count_live_executables()
    for index in range(1000):
        function(np.full((2, 5 + index % 40, 5 + index // 40, 3), 9, np.uint8))
    assert count_live_executables() <= initial_count
