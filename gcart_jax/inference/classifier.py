"""The public classifier, which accepts arrays and files of any size."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import jax
import numpy as np
from jax.typing import ArrayLike
from scipy.special import softmax

from gcart_jax.arrays import Logits, Variables, apply_to_images, check_range, to_images
from gcart_jax.datasets.bit_depth import scale_to_full_range
from gcart_jax.datasets.resizing import CenterCrop, decode_resized
from gcart_jax.enhancement.enhancer import Enhancer, TrainedEnhancer, extract_enhancer
from gcart_jax.enhancement.tiling.runner import enhance_images
from gcart_jax.errors import DatasetError, GcartError, wrap_errors
from gcart_jax.image_io.bit_depth import convert_bit_depth
from gcart_jax.image_io.decode import read_file, read_photo
from gcart_jax.image_io.listing import find_images
from gcart_jax.image_io.resize import resize_and_center_crop
from gcart_jax.models.classifier import Guarded
from gcart_jax.runs.classifier import LoadedClassifier, apply_classifier
from gcart_jax.runs.frontend_weights import select_submodule
from gcart_jax.runs.run import ClassifierRun, Run
from gcart_jax.runtime.batch_map import map_batches_into
from gcart_jax.runtime.batching import round_batch_size
from gcart_jax.runtime.compilation import jit_with_options
from gcart_jax.runtime.threads import map_in_threads

ImagesOrPath = ArrayLike | str | os.PathLike[str]


@dataclass(frozen=True, eq=False)
class Model(LoadedClassifier):
    """One checkpoint of a classifier's run.

    Attributes:
        run: The run, with its `config`.
        step: The checkpoint's step.
        digest: The SHA-256 of the stored variables.
        classifier: The Flax module.
        variables: The module's variables.
    """

    @property
    def classes(self) -> list[str]:
        """The class names, in the order of the logits."""
        return self.run.data.classes

    @property
    def frontend_variables(self) -> Variables:
        """The variables for applying `classifier.frontend` alone."""
        return select_submodule(self.variables, "frontend")

    @property
    def enhancer(self) -> Enhancer:
        return extract_enhancer(self.run, self.variables)

    def without_backbone(self) -> "Model":
        """Return a copy without the backbone's variables, which supports only `enhance`."""
        collections = self.frontend_variables.items()
        return replace(self, variables={name: {"frontend": tree} for name, tree in collections})

    def predict(self, images: ImagesOrPath) -> np.ndarray:
        """Compute logits, after resizing the images to the training size.

        Args:
            images: A file's path, or RGB arrays, NHWC or HWC: uint8, uint16, or floats in [0, 1].

        Returns:
            Float32 logits: (count, classes), or (classes,) for one HWC image or one file.

        Raises:
            GcartError: If the file is unreadable, or the shape, dtype or range is invalid.
        """
        if isinstance(images, str | os.PathLike):
            return self._compute_logits(self._read_image(Path(images).expanduser())[None])[0]

        def predict_batch(batch: np.ndarray) -> np.ndarray:
            resized = self.resize_images(batch)
            return self._compute_logits(scale_to_full_range(resized, self.run.bit_depth))

        return apply_to_images(predict_batch, images)

    def predict_files(
        self, paths: Sequence[Path], top: int
    ) -> Iterator[tuple[Path, dict[str, float] | GcartError]]:
        """Classify image files in batches.

        Args:
            paths: Files, and directories that are searched recursively.
            top: The number of classes to report for each file.

        Yields:
            Each file, with its highest probabilities by class or with its decoding error.

        Raises:
            DatasetError: If `paths` holds no images.
        """

        def try_read_image(file: Path) -> np.ndarray | GcartError:
            try:
                return convert_bit_depth(self._read_image(file), np.uint16)
            except GcartError as error:
                return error

        files = [
            file for path in paths for file in (find_images(path) if path.is_dir() else [path])
        ]
        if not files:
            raise DatasetError(f"{paths[0]} holds no images.")
        batch_size = round_batch_size(len(files), self.batch_size)
        for start in range(0, len(files), batch_size):
            batch_files = files[start : start + batch_size]
            results = list(map_in_threads(try_read_image, batch_files))
            images = [result for result in results if isinstance(result, np.ndarray)]
            probabilities = iter(
                softmax(self._compute_logits(np.stack(images), batch_size), axis=1)
                if images
                else ()
            )
            for file, result in zip(batch_files, results, strict=True):
                if isinstance(result, GcartError):
                    yield file, result
                else:
                    yield file, self._select_top_classes(next(probabilities), top)

    def enhance(self, images: ImagesOrPath) -> np.ndarray:
        """Apply the classifier's front-end, at the images' own size.

        Args:
            images: As for `predict`.

        Returns:
            The images, in the same shape and dtype. Only integers are clipped.

        Raises:
            GcartError: If the file is unreadable, or the shape, dtype or range is invalid.
        """
        if isinstance(images, str | os.PathLike):
            images = read_photo(Path(images).expanduser()).to_opaque_srgb()
        correct = partial(enhance_images, self.enhancer.frontend, self.frontend_variables)
        return apply_to_images(
            lambda batch: correct(scale_to_full_range(batch, self.run.bit_depth)), images
        )

    def logits(self, batch: ArrayLike) -> Logits:
        """Apply the classifier to one batch, without validation or resizing.

        Args:
            batch: NHWC RGB images: uint8, uint16, or floats in [0, 1].

        Returns:
            The logits, as a device array of shape (count, classes).
        """
        return _compute_batch_logits(self.classifier, self.inference_variables, batch)

    def resize_images(self, images: np.ndarray) -> np.ndarray:
        """Resize NHWC images to the training size. Images of that size are returned unchanged."""
        check_range(images)
        size = tuple(self.run.data.image_size)
        if images.shape[1:3] == size:
            return images
        crop = self.run.config.data.crop
        return np.array([resize_and_center_crop(image, size, crop) for image in images]).reshape(
            -1, *size, 3
        )

    def _read_image(self, file: Path) -> np.ndarray:
        """Decode and resize a file exactly as training does."""
        height, width = self.run.data.image_size
        resize = CenterCrop((height, width), self.run.config.data.crop)
        pixels = decode_resized(str(file), read_file(file), resize).pixels
        with wrap_errors(str(file), GcartError):
            return scale_to_full_range(pixels, self.run.bit_depth)

    def _compute_logits(self, images: np.ndarray, batch_size: int | None = None) -> np.ndarray:
        logits = np.empty((len(images), len(self.classes)), np.float32)
        batch_size = batch_size or round_batch_size(len(images), self.batch_size)
        map_batches_into(logits, self.logits, images, batch_size, map)
        return logits

    def _select_top_classes(self, probabilities: np.ndarray, top: int) -> dict[str, float]:
        indices = np.argsort(-probabilities, kind="stable")[:top]
        return {self.classes[index]: float(probabilities[index]) for index in indices}


def build_trained_model(run: Run, step: int, variables: Variables) -> Model | TrainedEnhancer:
    """Build the public classifier or enhancer from the return value of `read_checkpoint`."""
    model_type = Model if isinstance(run, ClassifierRun) else TrainedEnhancer
    return model_type.from_checkpoint(run, step, variables)


@jit_with_options(shape_argument_index=2, static_argnums=0)
def _compute_batch_logits(classifier: Guarded, variables: Variables, batch: jax.Array) -> Logits:
    return apply_classifier(classifier, variables, to_images(batch))
