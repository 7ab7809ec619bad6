"""The public API, with a user's own arrays, functions and modules."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gcart_jax
from gcart_jax import GcartError
from tests.helpers.datasets import CLASSES, make_tiny_splits, write_class_directories

IMAGES, LABELS = make_tiny_splits()["test"]


@pytest.fixture(scope="module")
def dataset(tiny_config):
    return gcart_jax.load_dataset(tiny_config.with_name("images"))


@pytest.fixture(scope="module", params=["dataset", "floats_and_class_names"])
def array_model(request, dataset, tiny_config, tmp_path_factory):
    """A model that is trained on `tiny_config`'s images, passed as arrays."""
    names = np.array(CLASSES)[dataset.labels]
    data = dataset if request.param == "dataset" else (dataset.images / 255, names)
    return gcart_jax.train(
        tiny_config, overrides={"out": tmp_path_factory.mktemp("run")}, data=data
    )


def test_guarded_forwards_arguments_to_a_function():
    guarded = gcart_jax.Guarded(gcart_jax.load_enhancer("gamma_2.2"), jnp.mean)
    output, enhanced = guarded.apply({}, IMAGES, axis=(1, 2))
    assert_allclose(output, ((IMAGES / 255).clip(1e-6) ** (1 / 2.2)).mean((1, 2)), atol=1e-5)
    assert enhanced.penalty == 0


def test_frontend_applies_its_settings():
    guarded = gcart_jax.Guarded(gcart_jax.frontend("gcart", bins=8), nn.Dense(2))
    (_, enhanced), _ = jax.eval_shape(guarded.init_with_output, jax.random.key(0), IMAGES)
    assert enhanced.intermediates["histogram"].shape == (9, 3, 8)


def test_evaluate_accepts_a_numpy_function_and_class_directories(tmp_path):
    source = write_class_directories(tmp_path, {"mine": (IMAGES, LABELS)}) / "mine"
    result = gcart_jax.evaluate(lambda batch: np.eye(3)[[0] * len(batch)], source, "clean", (4, 4))
    assert (result["count"], result["clean"]) == (9, pytest.approx(100 / 3))


def test_evaluate_requires_class_names_if_the_source_lacks_a_class(tmp_path):
    source = write_class_directories(tmp_path, {"test": (IMAGES[LABELS > 0], LABELS[LABELS > 0])})

    def predict_second_class(batch):
        return np.eye(3)[[1] * len(batch)]

    with pytest.raises(GcartError, match="3 outputs"):
        gcart_jax.evaluate(predict_second_class, source, "clean")
    assert (
        gcart_jax.evaluate(predict_second_class, source, "clean", classes=["x", *CLASSES[1:]])[
            "clean"
        ]
        == 50
    )


@pytest.mark.parametrize(
    ("predict", "data", "expected"),
    [
        (lambda batch: (batch.mean((1, 2)), None), (IMAGES, LABELS), "tuple"),
        (lambda batch: batch.mean((1, 2))[:, :2], (IMAGES, LABELS), "3 classes"),
        (jnp.mean, (IMAGES, LABELS[1:]), r"\b9\b.*\b8\b"),
        (jnp.mean, (IMAGES, np.eye(3)[LABELS]), "integer"),
        (jnp.mean, (IMAGES[:0], LABELS[:0]), "0 images"),
    ],
)
def test_evaluate_rejects_invalid_outputs_and_labels(predict, data, expected):
    with pytest.raises(GcartError, match=expected):
        gcart_jax.evaluate(predict, data, "clean")


@pytest.mark.parametrize(
    "call",
    [
        gcart_jax.enhance,
        lambda images: gcart_jax.enhance(images[0], "he"),
        lambda images: gcart_jax.enhance(images[0], "clahe"),
        lambda images: gcart_jax.enhance(images[0], "gamma_2.2"),
        lambda images: gcart_jax.enhance(images[0], "cone"),
        lambda images: gcart_jax.evaluate(jnp.mean, (images, LABELS)),
        lambda images: gcart_jax.Guarded(gcart_jax.frontend("he"), jnp.mean).apply({}, images),
    ],
)
def test_invalid_image_arrays_are_rejected(call):
    for images, expected in [
        (IMAGES.transpose(0, 3, 1, 2), "height, width, 3"),
        (np.float32(IMAGES), r"in \[0, 1\]"),
        (np.where(IMAGES[0].max() == IMAGES, np.nan, IMAGES / 255), "nan"),
        (np.int32(IMAGES), "int32"),
    ]:
        with pytest.raises(GcartError, match=expected):
            call(images)


def test_plot_curve_shows_the_curve_of_the_image(finished_run):
    model = gcart_jax.load(finished_run)
    _, red, *_ = gcart_jax.plot_curve(IMAGES[0], model).axes[2].lines
    expected = model.enhance(IMAGES[0] / 255)[..., 0]
    assert_allclose(red.get_ydata()[IMAGES[0, ..., 0]], expected, atol=1e-4)


def test_enhance_accepts_an_empty_batch():
    assert gcart_jax.enhance(IMAGES[:0]).shape == (0, 8, 12, 3)


def test_load_dataset_returns_the_files_pixels(dataset):
    assert_array_equal(dataset.images, make_tiny_splits()["train"][0])


def test_training_on_arrays_equals_training_on_files(array_model, finished_run):
    assert array_model.digest == gcart_jax.load(finished_run).digest
    assert array_model.classes == list(CLASSES)


def test_evaluate_accepts_a_limited_dataset(array_model, tiny_config):
    test_set = gcart_jax.load_dataset(tiny_config.with_name("images"), "test", limit=6)
    assert gcart_jax.evaluate(array_model, test_set, "clean")["count"] == 6


def test_evaluate_rejects_the_training_arrays(array_model, dataset):
    with pytest.raises(GcartError, match="training images"):
        gcart_jax.evaluate(array_model, dataset, "clean")


def test_corrupt_matches_the_evaluated_images():
    batches = []

    def predict(batch):
        batches.append(batch)
        return np.zeros((9, 3))

    gcart_jax.evaluate(predict, (IMAGES, LABELS))
    assert_allclose(gcart_jax.corrupt(IMAGES, "underexposure", 2), batches[2], atol=1e-6)


def test_corrupt_accepts_a_single_image():
    assert_allclose(gcart_jax.corrupt(IMAGES[0], "darken", 5), IMAGES[0] / 2550, atol=1e-6)


def test_corrupt_rejects_severity_zero():
    with pytest.raises(GcartError, match=r"severity.*\b1\b.*\b5\b"):
        gcart_jax.corrupt(IMAGES, "darken", 0)
