"""`gcart adapt`, and the other commands on its run."""

import contextlib
import io
import json
import shutil
from dataclasses import replace
from types import SimpleNamespace

import jax
import numpy as np
import pytest
import safetensors.numpy
from flax.traverse_util import flatten_dict

import gcart_jax
from gcart_jax.cli.main import main
from gcart_jax.compare.adaptation.objective import restore_original_variables
from gcart_jax.compare.adaptation.task import prepare_adaptation
from gcart_jax.errors import GcartError, OutputConflictError
from gcart_jax.export.formats import write_export
from tests.helpers.adaptation import (
    OUTPUT_NAMES,
    build_adapt_config,
    list_adapt_arguments,
    write_named_resnet,
    write_photos,
)
from tests.helpers.datasets import make_labeled_images
from tests.helpers.pretrained_files import open_backbone


@pytest.fixture(scope="module")
def adapted(tmp_path_factory):
    root = tmp_path_factory.mktemp("adapt")
    model = write_named_resnet(root / "model")
    photos = write_photos(root / "day")
    night = write_photos(root / "night", count=6, seed=1, divisor=4)
    arguments = [*list_adapt_arguments(model, photos, root / "run"), "--night", str(night)]
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        assert main(arguments) == 0
    (result_path,) = (root / "run").glob("adaptation-*.json")
    return SimpleNamespace(
        model=model,
        photos=photos,
        night=night,
        run=root / "run",
        printed=printed.getvalue(),
        result=json.loads(result_path.read_text()),
    )


def list_changed_paths(variables, original):
    arrays = flatten_dict(variables)
    changed = flatten_dict(original).items()
    return {path for path, array in changed if not np.array_equal(arrays[path], array)}


def test_only_the_stem_and_the_first_stages_change(adapted):
    model = gcart_jax.load(adapted.run)
    original = {
        name: {"backbone": tree} for name, tree in open_backbone(adapted.model).variables.items()
    }
    changed = {(path[0], path[2]) for path in list_changed_paths(model.variables, original)}
    assert changed == {("params", "stem"), ("params", "stage1_block1")}
    assert not list_changed_paths(restore_original_variables(model.variables), original)
    assert model.classes == OUTPUT_NAMES


def test_scores_are_printed_and_saved(adapted):
    night = adapted.result["night"]
    assert (night["count"], night["score"], adapted.result["day"]["count"]) == (6, "accuracy", 2)
    difference = night["adapted"]["clean"] - night["original"]["clean"]
    assert night["adapted"]["clean_gain"]["points"] == pytest.approx(difference)
    assert "no better" in adapted.result["verdict"]
    assert adapted.result["verdict"] in adapted.printed
    assert "Day, camera suite" in adapted.printed


def test_resuming_from_the_stored_config_is_bit_identical(adapted, run_cli, tmp_path):
    run = shutil.copytree(adapted.run, tmp_path / "run")
    shutil.rmtree(run / "checkpoints" / "4")
    printed = run_cli("adapt", "--config", run / "config.yaml", "--out", run)
    assert "Resuming from step 2" in printed
    assert gcart_jax.load(run).digest == adapted.result["weights"]
    assert len(list(run.glob("adaptation-*.json"))) == 2  # The result with --night is kept.


def test_another_config_does_not_overwrite_the_run(adapted):
    config = build_adapt_config(adapted.model, adapted.photos, seed=1)
    with pytest.raises(OutputConflictError, match=r"seed.*only --config \S+ --out \S+run"):
        prepare_adaptation(config, adapted.run)


def test_other_commands_reject_what_they_cannot_do(adapted, run_cli_expect_error):
    config = adapted.run / "config.yaml"
    assert "gcart adapt" in run_cli_expect_error("train", "--config", config)
    assert "--data.source" in run_cli_expect_error("eval", "--run", adapted.run)
    assert "--model is required" in run_cli_expect_error("adapt", "--out", adapted.run)
    arguments = ["compare", "--model", adapted.run, "--data.source", adapted.photos]
    assert "also training images" in run_cli_expect_error(*arguments, "--methods", "auto_levels")


def test_timm_export_has_timms_names_and_the_runs_weights(adapted, run_cli, tmp_path):
    out = tmp_path / "exported.v1"
    run_cli("export", "--run", adapted.run, "--format", "timm", "--out", out)
    exported, source = (
        safetensors.numpy.load_file(path / "model.safetensors") for path in (out, adapted.model)
    )
    assert {name: array.shape for name, array in exported.items()} == {
        name: array.shape for name, array in source.items()
    }
    reloaded = open_backbone(out)
    variables = {name: {"backbone": tree} for name, tree in reloaded.variables.items()}
    assert not list_changed_paths(gcart_jax.load(adapted.run).variables, variables)
    assert reloaded.classes == OUTPUT_NAMES
    assert reloaded.preprocessing[:2] == ((16, 16), 0.9)
    with pytest.raises(OutputConflictError, match="--overwrite"):
        write_export(out, str(adapted.run), format="timm")


@pytest.mark.parametrize(
    ("run", "options", "message"),
    [
        ("gcart", {}, "front-end gcart"),
        ("baseline", {}, "needs a ResNet"),
        ("baseline", {"dtype": "uint8"}, "takes only --run"),
    ],
)
def test_timm_export_rejects_other_models_and_options(tmp_path, run, options, message):
    with pytest.raises(GcartError, match=message):
        write_export(tmp_path / "out", run, format="timm", **options)
    assert not list(tmp_path.iterdir())


def test_compact_copy_omits_the_original_weights(adapted, tmp_path):
    write_export(tmp_path / "copy", str(adapted.run))
    assert set(gcart_jax.load(tmp_path / "copy").variables) == {"params", "batch_stats"}


def test_a_runs_loss_is_zero_only_on_unchanged_images(finished_run, tmp_path):
    """The model is a run with a front-end, which is kept and frozen."""
    config = build_adapt_config(finished_run, write_photos(tmp_path / "day", seed=9))
    config = replace(config, adapt=replace(config.adapt, labels=False, degraded=0))
    task, _ = prepare_adaptation(config, tmp_path / "run")
    source = gcart_jax.load(finished_run)
    assert task.config.frontend == source.run.config.frontend
    assert set(source.run.load_training_images().hashes) < set(task.training_images.hashes)
    objective = task.objective
    key = jax.random.key(0)
    variables = objective.initialize_variables(key, task.sample, task.start)
    assert set(variables["original"]["params"]) == {"backbone"}
    pixels, _ = make_labeled_images(4, 0, task.data.image_size)
    # In a batch of one, the night fraction rounds to no image.
    unchanged_loss, night_loss = (
        jax.jit(objective.loss)(key, variables, {"pixels": pixels[:count]})[0] for count in (1, 4)
    )
    assert abs(unchanged_loss) < 1e-3 < night_loss
