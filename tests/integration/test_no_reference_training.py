"""Training an enhancer without references, evaluating it, and using it before a classifier."""

import json
import re
import shutil

import jax
import numpy as np
import pytest

import gcart_jax
from gcart_jax.errors import GcartError
from gcart_jax.runs.metrics import read_metrics
from tests.helpers.photos import make_dark_photo, open_image, save_image, write_pairs

SHORT_RUN = {"data.size": [16, 16], "data.shorter_side": 24, "data.crops": 12, "train.epochs": 3}
CONE_TERMS = ("fidelity", "smoothness", "exposure", "spatial", "colour")


def train_cone(source, run_directory):
    overrides = SHORT_RUN | {"data.source": source, "out": run_directory}
    return gcart_jax.train("cone", overrides=overrides)


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    return write_pairs(tmp_path_factory.mktemp("pairs"))


@pytest.fixture(scope="module")
def cone(pairs, tmp_path_factory):
    return train_cone(pairs, tmp_path_factory.mktemp("runs") / "cone")


def test_cone_loss_is_sum_of_five_positive_terms(cone):
    last_epoch = read_metrics(cone.run.path)[-1]
    terms = [last_epoch[name] for name in CONE_TERMS]
    assert min(terms) > 0
    assert sum(terms) == pytest.approx(last_epoch["loss"], rel=1e-4)


def test_cone_loss_decreases(cone):
    first_epoch, *_, last_epoch = read_metrics(cone.run.path)
    assert last_epoch["loss"] < first_epoch["loss"]


def test_cone_response_trains_at_reduced_rate(cone):
    # Adam moves a parameter by about its rate in each of the 36 steps. The factor here is 0.05.
    change = abs(cone.frontend_variables["params"]["response"] - np.array([-0.3293, 1.1258]))
    assert 0 < change.min() <= change.max() < 36 * 0.05 * 5e-3


def test_resume_without_references_is_bit_identical(cone, pairs, tmp_path):
    inputs_only = shutil.copytree(pairs / "low", tmp_path / "photos" / "low").parent
    run_directory = shutil.copytree(cone.run.path, tmp_path / "run")
    for step in (24, 36):
        shutil.rmtree(run_directory / "checkpoints" / str(step))
    assert train_cone(inputs_only, run_directory).digest == cone.digest


@pytest.mark.parametrize(
    ("config_name", "overrides"),
    [
        ("zero_dce", {"train.learning_rate": 1e-3, "frontend.width": 4}),
        ("lantern", {"train.learning_rate": 0.03}),
    ],
)
def test_loss_decreases_for_other_configs(config_name, overrides, pairs, tmp_path):
    overrides = SHORT_RUN | overrides | {"data.source": pairs, "data.crops": 160, "out": tmp_path}
    enhancer = gcart_jax.train(config_name, overrides=overrides)
    first_epoch, *_, last_epoch = read_metrics(enhancer.run.path)
    assert last_epoch["loss"] < 0.9 * first_epoch["loss"]


@pytest.fixture(scope="module", params=[None, "denoising"])
def objective_name(request):
    return request.param


@pytest.fixture(scope="module")
def gcart_enhancer(objective_name, tmp_path_factory):
    """GC-ART's curve, trained on arrays without a classifier."""
    overrides = SHORT_RUN | {
        "frontend.kind": "gcart",
        "train.objective": objective_name,
        "train.learning_rate": 0.1,
        "out": tmp_path_factory.mktemp("gcart"),
    }
    images = np.stack([make_dark_photo(seed=seed) for seed in range(3)])
    return gcart_jax.train("cone", overrides=overrides, data=images / 255)


def test_only_denoising_objective_logs_error_metric(gcart_enhancer, objective_name):
    first_epoch = read_metrics(gcart_enhancer.run.path)[0]
    assert ("error" in first_epoch) == (objective_name == "denoising")


def test_only_default_objective_brightens(gcart_enhancer, objective_name):
    is_brighter = gcart_enhancer.enhance(make_dark_photo()).mean() > 2 * make_dark_photo().mean()
    assert is_brighter == (objective_name is None)


def test_enhancer_run_stores_no_classifier_sections(gcart_enhancer):
    config = json.loads((gcart_enhancer.run.path / "run.json").read_text())["config"]
    assert {"backbone", "augment"}.isdisjoint(config)


@pytest.mark.parametrize("subdirectories", [("low", "high"), ("input", "GT")])
def test_eval_psnr_matches_files_from_enhance(run_cli, cone, tmp_path, subdirectories):
    source = write_pairs(tmp_path / "pairs", subdirectories)
    inputs, references = (source / name for name in subdirectories)
    result_path = tmp_path / "result.json"
    run_cli("eval", "--run", cone.run.path, "--data.source", source, "--out", result_path)
    run_cli("enhance", inputs, tmp_path / "out", "--method", cone.run.path)
    result = json.loads(result_path.read_text())
    errors = [
        np.square(np.asarray(open_image(path), float) - open_image(references / path.name)).mean()
        for path in (tmp_path / "out").glob("*.png")
    ]
    assert result["count"] == 3
    assert result["psnr"] == pytest.approx(np.mean(10 * np.log10(255**2 / np.array(errors))))


def test_eval_accepts_method_without_parameters(run_cli, pairs):
    assert "mean" in run_cli("eval", "--method", "standardise", "--data.source", pairs)


def test_eval_reports_inputs_that_were_trained_on(run_cli, cone, pairs):
    output = run_cli("eval", "--method", cone.run.path, "--data.source", pairs)
    assert any(re.search(r"\b3 ", line) for line in output.splitlines() if "train" in line.lower())


def test_eval_rejects_input_without_reference(run_cli_expect_error, tmp_path):
    save_image(make_dark_photo(), write_pairs(tmp_path) / "low" / "unpaired.png")
    message = run_cli_expect_error("eval", "--method", "lantern", "--data.source", tmp_path)
    assert "unpaired.png" in message


def test_eval_of_enhancer_requires_source(run_cli_expect_error, cone):
    assert "low/ and high/" in run_cli_expect_error("eval", "--run", cone.run.path)


def test_predict_rejects_enhancer(run_cli_expect_error, cone, pairs):
    message = run_cli_expect_error("predict", "--run", cone.run.path, pairs)
    assert re.search(r"enhancer.*class", message)


def test_train_command_requires_source(run_cli_expect_error):
    assert "--data.source" in run_cli_expect_error("train", "--config", "cone")


@pytest.mark.parametrize(
    ("config_name", "overrides", "pattern"),
    [
        ("cone", {"frontend.kind": "he"}, "he has no parameters"),
        ("cone", {"frontend.kind": "gcart", "train.objective": "cone"}, "illumination.* gcart "),
        ("cone", {"augment.night": 0.5}, r"augment\.night .*classifier"),
        ("demo", {"data.crops": 5}, r"data\.crops .*enhancer"),
        ("cone", {"data.holdout": 3}, r"data\.holdout.* 3 pairs"),
        ("cone", {"data.test_source": "absent"}, r"data\.test_source.*directory"),
        ("cone", {"data.holdout": 1, "data.test_source": "."}, r"test_source.*data\.holdout"),
        ("zero_dce", {"data.size": None}, r"zero_dce.*data\.size"),
    ],
)
def test_invalid_settings_are_rejected_before_run_is_created(
    config_name, overrides, pattern, pairs, tmp_path
):
    overrides = overrides | {"data.source": pairs, "out": tmp_path / "run"}
    with pytest.raises(GcartError, match=pattern):
        gcart_jax.train(config_name, overrides=overrides)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("is_frozen", [True, False])
def test_transferred_frontend_trains_unless_frozen(cone, tiny_config, tmp_path, is_frozen):
    overrides = {
        "transfer.frontend": cone.run.path,
        "transfer.freeze_frontend": is_frozen,
        "train.epochs": 1,
        "out": tmp_path,
    }
    model = gcart_jax.train("cone_frozen", tiny_config, overrides=overrides)
    is_equal = jax.tree.map(np.array_equal, model.frontend_variables, cone.frontend_variables)
    assert jax.tree.all(is_equal) == is_frozen


def test_transfer_rejects_different_frontend_settings(tiny_config, tmp_path):
    overrides = {"frontend.blocks": 2, "out": tmp_path / "run"}
    with pytest.raises(GcartError, match=r"frontend\.blocks\D{1,5}1"):
        gcart_jax.train("cone_frozen", tiny_config, overrides=overrides)
    assert not (tmp_path / "run").exists()
