"""What `gcart adapt` accepts, holds out and rejects, before any training."""

import json
import shutil

import numpy as np
import pytest

from gcart_jax.compare.adaptation.task import prepare_adaptation
from gcart_jax.config.loading import load_config
from gcart_jax.errors import ConfigError, DatasetError, GcartError, ModelError, OverlapError
from tests.helpers.adaptation import build_adapt_config, write_named_resnet, write_photos
from tests.helpers.pretrained_files import write_edited_resnet


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_named_resnet(tmp_path_factory.mktemp("adapt") / "model")


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    return write_photos(tmp_path_factory.mktemp("photos"))


@pytest.fixture
def prepare(model, photos, tmp_path):
    def prepare_inputs(model=model, source=photos, night=None, classes=None, **overrides):
        config = build_adapt_config(model, source, **overrides)
        return prepare_adaptation(config, tmp_path / "run", night and str(night), classes)

    return prepare_inputs


def flatten_photos(source, directory):
    directory.mkdir(parents=True)
    for path in source.glob("*/*.png"):
        shutil.copy(path, directory)
    return directory


def test_a_tenth_is_held_out_and_labels_select_the_models_outputs(prepare):
    task, scoring_sets = prepare()
    day = scoring_sets["day"]
    assert (task.config.data.size, task.config.data.crop) == ((16, 16), 0.9)
    assert len(day.split) == 2
    assert not np.isin(day.split.hashes, task.training_images.supervised).any()
    assert day.expected_outputs.tolist() == (day.split.labels + 1).tolist()
    batch = task.examples.read(np.arange(8), 0)
    brightest_channels = batch["pixels"].mean((1, 2)).argmax(1)
    assert batch["correct_outputs"].argmax(1).tolist() == (brightest_channels + 1).tolist()


def test_crops_depend_on_the_epoch_and_the_seed_but_not_on_the_batch(prepare):
    read = prepare().task.examples.read
    crops = read(np.arange(8), 0)["pixels"]
    assert np.array_equal(read(np.array([5, 2]), 0)["pixels"], crops[[5, 2]])
    assert not np.array_equal(read(np.arange(8), 1)["pixels"], crops)
    assert not np.array_equal(prepare(seed=1).task.examples.read(np.arange(8), 0)["pixels"], crops)


@pytest.mark.parametrize("is_flat", [True, False])
def test_unlabeled_photos_have_no_label_targets(prepare, photos, tmp_path, is_flat):
    source = flatten_photos(photos, tmp_path / "flat") if is_flat else photos
    task, scoring_sets = prepare(source=source, **{"adapt.labels": is_flat})
    assert set(task.sample) == {"pixels"}
    assert scoring_sets["day"].expected_outputs is None


@pytest.mark.parametrize(
    ("labeled_splits", "training_count", "scoring_count"),
    [(["train", "test"], 12, 6), ([], 12, 6), (["test"], 12, 6), (["train"], 10, 2)],
)
def test_a_test_split_is_scored_unless_only_a_holdout_has_labels(
    prepare, tmp_path, labeled_splits, training_count, scoring_count
):
    source = tmp_path / "splits"
    for name, count in (("train", 12), ("test", 6)):
        if name in labeled_splits:
            write_photos(source / name, count, seed=count)
        else:
            flatten_photos(write_photos(tmp_path / name, count, seed=count), source / name)
    task, scoring_sets = prepare(source=source)
    assert len(scoring_sets["day"].split) == scoring_count
    assert (scoring_sets["day"].classes is not None) == bool(labeled_splits)
    assert ("correct_outputs" in task.sample) == ("train" in labeled_splits)
    # Each photo has a hash before and after resizing.
    assert len(task.training_images.supervised) == 2 * training_count


def test_a_classes_file_pools_outputs(prepare, tmp_path):
    classes = tmp_path / "classes.txt"
    classes.write_text("dog\n-\nbird\ncat\ndog")
    task, _ = prepare(classes=classes)
    batch = task.examples.read(np.arange(8), 0)
    is_dog = batch["pixels"].mean((1, 2)).argmax(1) == 2
    assert set(map(tuple, batch["correct_outputs"][is_dog])) == {(1, 0, 0, 0, 1)}


def test_night_images_that_were_trained_on_are_rejected(prepare, photos):
    with pytest.raises(OverlapError, match="Cannot use --night"):
        prepare(night=photos)


def test_dark_training_photos_are_rejected(prepare, tmp_path):
    with pytest.raises(DatasetError, match="labeled night photos as --night"):
        prepare(source=write_photos(tmp_path / "dark", divisor=8))


def test_too_few_photos_are_rejected(prepare, tmp_path):
    with pytest.raises(DatasetError, match="10 or more photos"):
        prepare(source=write_photos(tmp_path / "few", count=6))


def test_a_source_without_a_train_split_is_rejected(prepare, tmp_path):
    write_photos(tmp_path / "splits" / "validation")
    with pytest.raises(DatasetError, match="no train split"):
        prepare(source=tmp_path / "splits")


def test_labels_that_match_no_output_name_both_remedies(prepare, tmp_path):
    model = write_named_resnet(tmp_path / "letters", label_names=list("abcde"))
    with pytest.raises(DatasetError, match=r"--classes FILE.*--no_labels"):
        prepare(model=model)


@pytest.mark.parametrize("is_predicted", [True, False])
def test_numbered_classes_are_labels_only_if_the_model_predicts_them(
    prepare, tmp_path, is_predicted
):
    bias = np.float32([0, 1e6, 0, 0, 0] if is_predicted else [1e6, 0, 0, 0, 0])
    file, _ = write_edited_resnet(tmp_path, lambda tensors: tensors | {"fc.bias": bias})
    source = write_photos(tmp_path / "cameras")
    for number, directory in enumerate(sorted(source.iterdir()), start=1):
        directory.rename(source / str(number))
    if is_predicted:
        assert "correct_outputs" in prepare(model=file, source=source).task.sample
    else:
        with pytest.raises(DatasetError, match=r"0 of 16 daytime labels.*--no_labels"):
            prepare(model=file, source=source)


def test_another_input_size_is_reported(prepare, caplog):
    with caplog.at_level("INFO", "gcart_jax"):
        prepare(**{"data.size": (16, 24)})
    assert "takes 16x16 images. The scores and exports will use data.size, 24x16" in caplog.text


@pytest.mark.parametrize(
    "description",
    [
        {"architecture": "resnetaa34d"},
        {"model_type": "vit"},
        {"model_type": "resnet", "downsample_in_bottleneck": True},
    ],
)
def test_other_architectures_point_to_the_simulator(prepare, tmp_path, description):
    write_edited_resnet(tmp_path)
    (tmp_path / "config.json").write_text(json.dumps(description))
    with pytest.raises(ModelError, match=r"not a standard ResNet.*simulate_night"):
        prepare(model=tmp_path)


@pytest.mark.parametrize("name", ["model.onnx", "model.pth"])
def test_other_file_formats_point_to_the_simulator(prepare, tmp_path, name):
    (tmp_path / name).touch()
    with pytest.raises(ModelError, match="simulate_night"):
        prepare(model=tmp_path / name)


def test_a_model_without_a_head_is_rejected(prepare, tmp_path):
    file, _ = write_edited_resnet(
        tmp_path, lambda tensors: {name: tensors[name] for name in tensors if "fc" not in name}
    )
    with pytest.raises(ModelError, match="no classification head"):
        prepare(model=file)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"augment.night": 0.5}, "augment.night is for a classifier"),
        ({"adapt.night": 0.9}, "at most 1 - adapt.night"),
        ({"adapt.stages": 5}, "at most 4"),
        ({"train.optimiser": "muon"}, "adam, adamw or sgd"),
    ],
)
def test_invalid_settings_are_rejected(prepare, overrides, message):
    with pytest.raises(ConfigError, match=message):
        prepare(**overrides)


def test_adapt_keys_are_rejected_for_a_classifier():
    with pytest.raises(GcartError, match="is for an adapted classifier"):
        load_config(["gcart"], {"adapt.stages": 1})
