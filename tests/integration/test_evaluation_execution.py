"""How evaluation compiles and calls a model, and what it keeps in memory."""

import jax
import jax.numpy as jnp
import numpy as np
from numpy.testing import assert_array_equal

import gcart_jax
from gcart_jax.datasets.split import Split
from gcart_jax.evaluation import predictors
from gcart_jax.evaluation.accuracy import compute_accuracies
from gcart_jax.evaluation.host_predictor import HostPredictor
from gcart_jax.evaluation.step import evaluation_step
from gcart_jax.evaluation.suites import get_suite
from tests.helpers.datasets import CLASSES, make_labeled_images
from tests.helpers.objectives import (
    predict_brightest_channel,
    wrap_in_jax_predictor,
)

CAMERA = get_suite("camera")


def build_split(count, size=(2, 2)):
    return Split("test", *make_labeled_images(count, 0, size), CLASSES)


def test_device_memory_is_flat_over_batches():
    live_bytes = []

    def record_live_bytes(completed_count, total_count):
        live_bytes.append(sum(array.nbytes for array in jax.live_arrays()))

    predictor = wrap_in_jax_predictor(predict_brightest_channel)
    compute_accuracies(predictor, build_split(40, (8, 8)), CAMERA, 20, record_live_bytes)
    assert len(live_bytes) == 11
    assert max(live_bytes[2:]) <= live_bytes[1]


def test_sweep_compiles_step_for_each_architecture_not_each_seed(
    run_cli, tiny_config, tmp_path, monkeypatch
):
    traced_shapes = []

    def record_trace(apply, chunk_size, variables, batch, selection, counts):
        traced_shapes.append(selection.severities.shape)
        return evaluation_step(apply, chunk_size, variables, batch, selection, counts)

    monkeypatch.setattr(predictors, "evaluation_step", record_trace)
    predictors._jit_step.cache_clear()
    sweep = ("--sweep.methods", "[gcart]", "--sweep.seeds", "[1, 2]", "--train.epochs", 1)
    run_cli("sweep", "--config", tiny_config, *sweep, "--out", tmp_path / "runs")
    assert traced_shapes == [(1,), (5,)]


def test_jitted_function_runs_inside_step_without_batching_rule():
    def predict(images):
        shape = jax.ShapeDtypeStruct((len(images), 3), jnp.float32)
        return jax.pure_callback(lambda batch: np.asarray(batch).mean((1, 2)), shape, images)

    data = make_labeled_images(9, 0, (2, 2))
    predictors._jit_step.cache_clear()
    actual = gcart_jax.evaluate(jax.jit(predict), data)
    assert predictors._jit_step.cache_info().currsize == 2
    assert actual == gcart_jax.evaluate(lambda images: np.asarray(images).mean((1, 2)), data)


def test_function_may_reuse_its_output_buffer():
    data = make_labeled_images(9, 0, (2, 2))
    buffer = np.zeros((9, 3), np.float32)

    def predict_into_buffer(images):
        buffer[:] = predict_brightest_channel(images)
        return buffer

    expected = gcart_jax.evaluate(predict_brightest_channel, data, "paper")
    assert len(set(expected["corruptions"]["darken"])) > 1
    assert gcart_jax.evaluate(predict_into_buffer, data, "paper") == expected


def test_function_with_compiler_options_is_called_from_python():
    data = make_labeled_images(9, 0, (2, 2))
    predict = jax.jit(
        predict_brightest_channel, compiler_options={"xla_embed_ir_in_executable": True}
    )
    assert gcart_jax.evaluate(predict, data) == gcart_jax.evaluate(predict_brightest_channel, data)


def test_random_corruptions_do_not_depend_on_batch_size():
    def record_inputs(batch_size):
        batches = []
        predictor = HostPredictor(lambda images: batches.append(images) or images.mean((1, 2)))
        compute_accuracies(predictor, build_split(10, (4, 4)), CAMERA, batch_size)
        call_count = 1 + 6 * 5  # For each batch: the clean images, and each severity.
        return [np.concatenate(batches[call::call_count])[:10] for call in range(call_count)]

    assert_array_equal(record_inputs(3), record_inputs(10))
