"""The JAX measurements through the Python API, and the hardware's peak throughput."""

import statistics
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import gcart_jax
from benchmarks.cases import (
    SLOW_REPEATS,
    Case,
    Scale,
    get_input_shape,
    make_images,
    make_labeled_images,
)
from benchmarks.commands import train_short_run
from benchmarks.timing import Measurement, time_call, time_repeats
from gcart_jax.config.backbones import ResNetConfig
from gcart_jax.config.loading import load_config
from gcart_jax.config.methods import list_built_in_weights
from gcart_jax.config.schema import ClassifierConfig
from gcart_jax.datasets.split import Split
from gcart_jax.evaluation.accuracy import compute_accuracies
from gcart_jax.evaluation.predictors import JaxPredictor
from gcart_jax.evaluation.suites import get_suite
from gcart_jax.inference.classifier import Model
from gcart_jax.models.classifier import build_classifier
from gcart_jax.models.layers import build_convolution, get_compute_dtype
from gcart_jax.reports.costs import count_multiply_accumulates
from gcart_jax.runs.resolve import read_checkpoint
from gcart_jax.runtime.compilation import jit_with_options
from gcart_jax.runtime.hardware import describe_device, is_cpu_backend


def measure_enhance(case: Case, scale: Scale, directory: Path) -> Measurement:
    images = make_images(get_input_shape(case, scale), case.dtype)
    if case.method in list_built_in_weights():
        return time_repeats(
            partial(gcart_jax.load_enhancer(case.method).enhance, images), SLOW_REPEATS
        )
    model = gcart_jax.load(train_short_run(scale, directory, case.method))
    return time_repeats(lambda: model.enhance(images), scale.repeats)


def measure_evaluate(case: Case, scale: Scale, directory: Path) -> Measurement:
    model = Model.from_checkpoint(*read_checkpoint(train_short_run(scale, directory, "gcart")))
    split = Split("test", *make_labeled_images(scale.test_images), tuple(model.classes))
    predictor = JaxPredictor.from_model(model)
    suite = get_suite("paper")
    return time_repeats(lambda: compute_accuracies(predictor, split, suite, model.batch_size), 3)


def measure_share(case: Case, scale: Scale, directory: Path) -> Measurement:
    """Time GC-ART's overhead in a step: its forward and backward pass, and the input gradient.

    That is far below the noise of a whole step, so the backbone is replaced by its stem.
    """
    images = jnp.asarray(make_images((scale.batch_size, 32, 32), "float32"))
    stem = build_convolution(scale.widths[0], 3, dtype=get_compute_dtype(ResNetConfig()))

    def build_gradient_step(method: str) -> Callable[[], object]:
        frontend = load_config([method]).frontend.build()
        variables = [module.init(jax.random.key(0), images) for module in (frontend, stem)]

        def compute_loss(variables: list[Any], images: jax.Array) -> jax.Array:
            enhanced: Any = frontend.apply(variables[0], images)
            features: Any = stem.apply(variables[1], enhanced.images)
            return jnp.square(features).mean(dtype=jnp.float32) + enhanced.penalty

        compute_gradients = partial(jit_with_options()(jax.grad(compute_loss)), variables, images)
        return lambda: jax.block_until_ready(compute_gradients())

    gcart_step, baseline_step = build_gradient_step("gcart"), build_gradient_step("baseline")
    extra_seconds = [
        time_call(gcart_step) - time_call(baseline_step) for _ in range(2 * scale.repeats)
    ]
    return {"first_seconds": extra_seconds[0], "seconds": extra_seconds[1:]}


def measure_rates(case: Case, scale: Scale, directory: Path) -> Measurement:
    """Measure peak FLOP/s and memory bandwidth, and count the FLOPs of one forward pass."""
    matrix_size = 2048 if is_cpu_backend() else 8192
    dtype = get_compute_dtype(ResNetConfig())
    matrix = jnp.asarray(
        np.random.default_rng(0).standard_normal((matrix_size, matrix_size)), dtype
    )
    product = time_repeats(lambda: (matrix @ matrix).block_until_ready(), scale.repeats)
    source, target = np.ones(2**28, np.uint8), np.ones(2**28, np.uint8)
    copy = time_repeats(lambda: np.copyto(target, source), scale.repeats)
    backbone = ResNetConfig(scale.widths, (2,) * len(scale.widths))
    classifier = build_classifier(ClassifierConfig(backbone=backbone), classes=10)
    return {
        **product,
        "device": describe_device(),
        "flops_per_second": 2 * matrix_size**3 / statistics.median(product["seconds"]),
        "bytes_per_second": 2 * source.nbytes / statistics.median(copy["seconds"]),
        "flops_per_image": 2 * count_multiply_accumulates(classifier, 32, 32),
    }


def get_device_peak_bytes() -> int | None:
    return (jax.local_devices()[0].memory_stats() or {}).get("peak_bytes_in_use")
