"""Checks that JAX, PyTorch and OpenCV agree, and prints each maximum difference as JSON."""

import json
import sys
from typing import Any

import jax
import numpy as np
import torch
from flax.traverse_util import flatten_dict

import gcart_jax
from benchmarks import measure_opencv, torch_model
from benchmarks.cases import SCALES, make_images, make_labeled_images
from benchmarks.enhancer_steps import prepare_step
from benchmarks.measure_torch import build_numpy_enhancer
from benchmarks.torch_cone import build_training_step, load_built_in_cone
from benchmarks.torch_data import (
    DEVICE,
    augment_image,
    iterate_epoch_on_device,
    pad_and_copy_to_device,
)
from benchmarks.torch_fast import FastClassifier, build_optimizer_step
from gcart_jax.arrays import Variables
from gcart_jax.config.loading import load_config
from gcart_jax.config.schema import AugmentConfig, ClassifierConfig
from gcart_jax.enhancement.tiling.runner import enhance_images
from gcart_jax.evaluation.suites import get_suite
from gcart_jax.models.classifier import build_classifier
from gcart_jax.models.timm_weights import TORCH_NAMES
from gcart_jax.training.augment import augment_batch
from gcart_jax.training.classification_loss import ClassificationObjective
from gcart_jax.training.optimizer import Schedule
from gcart_jax.training.step import Trainer

TOLERANCES = {
    "GC-ART, float32": 1e-4,
    "GC-ART, uint8": 1,
    "GC-ART, compiled": 1,
    "mean augmented image": 0.02,
    "CONE": 1,
    "HE": 1e-6,
    "CLAHE": 1,
    "corruptions": 1e-5,
    "logits": 1e-3,
    "losses of three Adam steps": 0.02,
    "losses of three fast steps": 0.02,
    "losses of three CONE steps": 1e-3,
}


def compute_differences(widths: tuple[int, ...]) -> dict[str, float]:
    """Return each check's maximum absolute difference, in float32 and with the same weights."""
    torch.backends.cudnn.allow_tf32 = False
    backbone = {"widths": widths, "blocks": [2] * len(widths), "precision": "float32"}
    no_augmentation = {
        "augment.crop_padding": 0,
        "augment.flip": False,
        "augment.brightness": [1, 1],
    }
    config = load_config(
        ["gcart"], no_augmentation | {f"backbone.{name}": value for name, value in backbone.items()}
    )
    assert isinstance(config, ClassifierConfig)
    classifier = build_classifier(config, 10)
    key = jax.random.key(0)
    pixels, labels = make_labeled_images(16)
    trainer = Trainer(
        ClassificationObjective(classifier, config.augment), Schedule(config.train, 16)
    )
    state = trainer.initialize_state(key, (pixels, labels), {})
    curve = state.variables["params"]["frontend"]["hypernetwork"]["output"]
    curve["kernel"] = jax.random.normal(key, curve["kernel"].shape)  # Not the identity.
    replica = torch_model.Classifier(widths).to(DEVICE)
    replica.load_state_dict(replica.state_dict() | _to_state_dict(state.variables))

    pairs: dict[str, tuple[Any, Any]] = {}
    images = pixels / np.float32(255)
    planar = torch.from_numpy(images).to(DEVICE).permute(0, 3, 1, 2)
    with torch.no_grad():
        weights = {"params": state.variables["params"]["frontend"]}
        for dtype in ("float32", "uint8"):
            batches = [make_images(shape, dtype) for shape in ((4, 32, 32), (1, 600, 500))]
            pairs[f"GC-ART, {dtype}"] = (
                np.hstack(
                    [
                        enhance_images(classifier.frontend, weights, batch).ravel()
                        for batch in batches
                    ]
                ),
                np.hstack(
                    [
                        build_numpy_enhancer(replica.frontend, "plain")(batch).ravel()
                        for batch in batches
                    ]
                ),
            )
        tuned = build_numpy_enhancer(replica.frontend, "tuned")(pixels)
        pairs["GC-ART, compiled"] = enhance_images(classifier.frontend, weights, pixels), tuned
        photo = make_images((1, 300, 400)) // 4
        cone = build_numpy_enhancer(load_built_in_cone(), "plain")
        pairs["CONE"] = gcart_jax.enhance(photo, "cone"), cone(photo)
        pairs["mean augmented image"] = _compute_augmented_means()
        he, clahe = (load_config([name]).frontend.build() for name in ("he", "clahe"))
        pairs["HE"] = enhance_images(he, {}, images), build_numpy_enhancer(None, "plain")(images)
        pairs["CLAHE"] = (
            enhance_images(clahe, {}, pixels),
            measure_opencv.equalize_channels("clahe", pixels),
        )
        torch_corrupted = torch.stack(
            [
                torch_model.corrupt_images(planar, *corruption)
                for corruption in torch_model.CORRUPTION_STRENGTHS
            ]
        )
        actual = [
            corruption.apply(jax.device_put(images), strength)
            for corruption in get_suite("paper").values()
            for strength in corruption.strengths
        ]
        pairs["corruptions"] = np.stack([images, *actual]), torch_corrupted.movedim(2, 4).cpu()
        logits = jax.jit(classifier.apply)(state.variables, images)[0]
        pairs["logits"] = logits, replica.eval()(planar)[0].cpu()

    optimizer = torch.optim.Adam(replica.train().parameters())
    losses = []
    for _ in range(3):
        state = trainer.step(key, state, (pixels, labels), np.arange(16), 16)
        optimizer.zero_grad()
        loss = replica.loss(planar, torch.from_numpy(labels).to(DEVICE))
        loss.backward()
        optimizer.step()
        losses.append((float(state.epoch_sums["loss"]) / 16, loss.item()))
    pairs["losses of three Adam steps"] = tuple(np.transpose(losses))
    pairs["losses of three fast steps"] = _compute_fast_losses(
        no_augmentation, pixels, labels, planar
    )
    pairs["losses of three CONE steps"] = _compute_cone_losses()
    return {
        name: float(abs(np.asarray(actual).astype(float) - np.asarray(expected)).max())
        for name, (actual, expected) in pairs.items()
    }


def _compute_cone_losses() -> tuple[list[float], list[float]]:
    trainer, state, batch = prepare_step("cone_lsrw", (37, 50))
    run_torch_step = build_training_step(state.variables["params"], batch.pixels, is_compiled=False)
    actual = []
    for _ in range(3):
        state = trainer.step(jax.random.key(0), state, batch, None, 1)
        actual.append(float(state.epoch_sums["loss"]))
    return np.diff(actual, prepend=0).tolist(), [run_torch_step() for _ in range(3)]


def _compute_fast_losses(
    no_augmentation: dict[str, Any], pixels: np.ndarray, labels: np.ndarray, planar: torch.Tensor
) -> tuple[np.ndarray, np.ndarray]:
    overrides = no_augmentation | {
        "backbone.precision": "float32",
        "train.schedule": "constant",
        "train.head_rate": 10,
        "train.bias_rate": 1,
    }
    config: Any = load_config(["gcart", "fast"], overrides)
    objective = ClassificationObjective(
        build_classifier(config, 10), config.augment, (), config.train.label_smoothing
    )
    trainer = Trainer(objective, Schedule(config.train, 16))
    key = jax.random.key(0)
    state = trainer.initialize_state(key, (pixels, labels), {})
    replica = FastClassifier(config.backbone.widths, config.train.label_smoothing).to(DEVICE)
    params = state.variables["params"]
    backbone_params = params["backbone"]
    layers = range(len(replica.norms))
    torch_params = {
        "frontend": params["frontend"],
        "head": backbone_params["head"],
        "whitening": state.variables["constants"]["backbone"]["whitening"],
        "convolutions": {
            str(index): {"kernel": backbone_params[f"kernel{index + 1}"]} for index in layers
        },
    }
    replica.load_state_dict(replica.state_dict() | _to_state_dict({"params": torch_params}))
    step = build_optimizer_step(replica, config.train)
    losses = []
    for _ in range(3):
        state = trainer.step(key, state, (pixels, labels), np.arange(16), 16)
        replica.zero_grad()
        loss = replica.loss(planar, torch.from_numpy(labels).to(DEVICE))
        loss.backward()
        step()
        losses.append((float(state.epoch_sums["loss"]) / 16, loss.item()))
    actual, expected = np.transpose(losses)
    return actual, expected


def _compute_augmented_means() -> tuple[np.ndarray, np.ndarray]:
    """Return the mean of 4,000 augmentations: JAX's twice, and PyTorch's plain and tuned."""
    pixels, labels = make_labeled_images(1)
    pixels, labels = pixels.repeat(4000, 0), labels.repeat(4000)
    actual = (
        np.mean(augment_batch(jax.random.key(0), jax.device_put(pixels), AugmentConfig()), 0) / 255
    )
    device_data = pad_and_copy_to_device(pixels, labels)
    plain = [augment_image(image) for image in pixels]
    tuned, _ = next(iterate_epoch_on_device(*device_data, len(labels)))
    means = [batch.mean(0).permute(1, 2, 0).cpu() for batch in (torch.stack(plain), tuned)]
    return np.stack([actual, actual]), np.stack(means)


def _to_state_dict(variables: Variables) -> dict[str, torch.Tensor]:
    tensors = {}
    for (_, *layer, kind), array in flatten_dict(variables).items():
        # Kernels go from (..., inputs, outputs) to (outputs, inputs, ...).
        order = (3, 2, 0, 1) if array.ndim == 4 else None
        name = ".".join([*layer, TORCH_NAMES.get(kind, kind)])
        tensors[name] = torch.tensor(np.asarray(array).transpose(order))
    return tensors


if __name__ == "__main__":
    differences = compute_differences(SCALES[sys.argv[1]].widths)
    excessive = {
        name: difference
        for name, difference in differences.items()
        if not difference <= TOLERANCES[name]
    }
    if excessive:
        sys.exit(f"These differences exceed their tolerances: {excessive}")
    print(json.dumps(differences))
