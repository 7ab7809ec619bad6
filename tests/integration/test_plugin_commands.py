"""Front-ends, backbones and suites from a plug-in, in commands and in the API."""

import csv
import json
import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gcart_jax
from gcart_jax import GcartError
from gcart_jax.cli.main import main
from gcart_jax.config.frontends import FRONTENDS
from gcart_jax.config.plugins import load_plugin
from gcart_jax.config.registry import load_installed_plugins
from tests.helpers.datasets import make_tiny_splits
from tests.helpers.paths import REPOSITORY_ROOT
from tests.helpers.photos import make_dark_photo, open_image, save_image
from tests.helpers.plugin_files import unregister_plugins

PLUGIN = REPOSITORY_ROOT / "examples" / "plugin.py"
PLUGIN_NAMES = ("soft_clip", "centred_mlp", "sensor")
IMAGES, LABELS = make_tiny_splits()["test"]


@pytest.fixture(autouse=True)
def unregister_example_plugin():
    yield
    unregister_plugins(*PLUGIN_NAMES)


@pytest.fixture(scope="module")
def plugin_run(tiny_config, tmp_path_factory):
    out = tmp_path_factory.mktemp("plugin") / "run"
    flags = ["--frontend.kind=soft_clip", "--frontend.gain=0.4", "--backbone.kind=centred_mlp"]
    assert (
        main(["train", f"--config={tiny_config}", *flags, f"--out={out}", f"--plugin={PLUGIN}"])
        == 0
    )
    unregister_plugins(*PLUGIN_NAMES)
    return out


@pytest.fixture
def photo(tmp_path):
    return save_image(make_dark_photo(), tmp_path / "input.png")


def test_opening_a_run_names_its_plugin_without_executing_it(run_cli_expect_error, plugin_run):
    assert str(PLUGIN) in run_cli_expect_error("eval", "--run", plugin_run)
    assert "soft_clip" not in FRONTENDS


def test_backbone_is_initialized_on_the_frontend_output(plugin_run):
    load_plugin(PLUGIN)
    model = gcart_jax.load(plugin_run)
    images = make_tiny_splits()["train"][0] / 255
    frontend_output = np.tanh(0.4 * images / (images.mean((1, 2), keepdims=True) + 0.01))
    assert_allclose(
        model.variables["constants"]["backbone"]["mean"][0], frontend_output.mean(0), atol=1e-5
    )


def test_plugin_frontend_is_trained(plugin_run):
    load_plugin(PLUGIN)
    model = gcart_jax.load(plugin_run)
    assert model.frontend_variables["params"]["gain"] != np.float32(0.4)


def test_installed_plugin_needs_no_flag(plugin_run, tmp_path, monkeypatch):
    shutil.copy(PLUGIN, tmp_path / "installed_example.py")
    dist_info = tmp_path / "example-1.dist-info"
    dist_info.mkdir()
    (dist_info / "METADATA").write_text("Name: example\nVersion: 1\n")
    (dist_info / "entry_points.txt").write_text(
        "[gcart_jax.plugins]\nexample = installed_example\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    load_installed_plugins.cache_clear()
    assert gcart_jax.load(plugin_run).predict(IMAGES).shape == (9, 3)


def test_eval_and_report_use_plugin_components(run_cli, plugin_run, tmp_path, monkeypatch):
    monkeypatch.setattr("gcart_jax.reports.costs.LATENCY_SIZES", {})
    run = shutil.copytree(plugin_run, tmp_path / "run")
    run_cli("eval", "--run", run, "--suite", "sensor", "--plugin", PLUGIN)
    result = json.loads((run / "evaluations/sensor-step9.json").read_text())
    severity_counts = {name: len(row) for name, row in result["corruptions"].items()}
    assert severity_counts == {"dead_pixels": 3, "banding": 2}

    unregister_plugins(*PLUGIN_NAMES)
    run_cli("report", run, "--out", tmp_path / "report", "--plugin", PLUGIN)
    with (tmp_path / "report/curves.csv").open() as file:
        assert {row["method"] for row in csv.DictReader(file)} == {"soft_clip"}
    assert "sensor suite" in (tmp_path / "report/report.md").read_text()


def test_predict_accepts_a_plugin(run_cli, plugin_run, photo):
    assert str(photo) in run_cli("predict", "--run", plugin_run, photo, "--plugin", PLUGIN)


def test_enhance_accepts_a_plugin(run_cli, plugin_run, photo, tmp_path):
    run_cli("enhance", photo, tmp_path / "output.png", "--method", plugin_run, "--plugin", PLUGIN)
    assert np.asarray(open_image(tmp_path / "output.png")).mean() > 2 * make_dark_photo().mean()


def test_export_accepts_a_plugin(run_cli, plugin_run, photo, tmp_path):
    out = tmp_path / "curve.cube"
    run_cli("export", "--run", plugin_run, "--image", photo, "--out", out, "--plugin", PLUGIN)
    assert out.is_file()


def test_sweep_accepts_a_plugin(run_cli):
    flags = ["--sweep.suites", "[sensor]", "--list", "--plugin", PLUGIN]
    assert "27 runs" in run_cli("sweep", "--config", "sweeps/paper", *flags)


def test_random_corruption_is_independent_of_the_batch_size():
    def collect_corrupted_images(batch_size):
        batches = []

        def predict(images):
            batches.append(images)
            return np.zeros((len(images), 3))

        gcart_jax.evaluate(predict, (IMAGES, LABELS), "sensor", batch_size=batch_size)
        return np.concatenate(batches[3::6])  # dead_pixels at the severity 0.5

    load_plugin(PLUGIN)
    single_batch = collect_corrupted_images(9)
    assert_array_equal(collect_corrupted_images(3), single_batch)
    is_dead = single_batch == 0
    assert 0.4 < is_dead.mean() < 0.6
    assert (is_dead[0] != is_dead[1]).mean() > 0.3


@pytest.mark.parametrize(
    ("corruption", "expected"),
    [
        (lambda key, images, severity: np.sqrt(images), "JAX"),
        (lambda key, images, severity: images[0], "shape"),
    ],
)
def test_invalid_corruption_function_is_rejected(corruption, expected):
    gcart_jax.register_suite("sensor", {"invalid": (corruption, [1])})
    with pytest.raises(GcartError, match=expected):
        gcart_jax.corrupt(IMAGES, "invalid", 1)
