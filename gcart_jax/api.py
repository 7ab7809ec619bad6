"""The public functions. Each imports its implementation, so that it loads only what it uses."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from gcart_jax.config.loading import load_config
from gcart_jax.config.methods import DEFAULT_ENHANCER, build_frontend_config
from gcart_jax.config.schema import IN_MEMORY_SOURCE, DataConfig
from gcart_jax.errors import ConfigError, GcartError

if TYPE_CHECKING:
    import numpy as np
    from jax.typing import ArrayLike
    from matplotlib.figure import Figure

    from gcart_jax.enhancement.enhancer import Enhancer, TrainedEnhancer
    from gcart_jax.enhancement.file_report import FileResult
    from gcart_jax.enhancement.stream import FrameStream
    from gcart_jax.frontends.base import Frontend
    from gcart_jax.inference.classifier import Model
    from gcart_jax.training.loop import TrainProgress
    from gcart_jax.training.optimizer import Schedule

PathLike = str | os.PathLike[str]


class Dataset(NamedTuple):
    """A labeled dataset in memory.

    Attributes:
        images: RGB pixels of shape (count, height, width, 3), as uint8 or uint16.
        labels: The index into `classes` of each image.
        classes: The class names.
    """

    images: "np.ndarray"
    labels: "np.ndarray"
    classes: list[str]


def load(run: PathLike, step: int | None = None) -> "Model | TrainedEnhancer":
    """Load a run's trained classifier or enhancer.

    Args:
        run: A run directory, its `checkpoints` directory, one step's directory within that, or a
            built-in run's name.
        step: The optimizer step of a kept checkpoint. None selects the step that `run` names, or
            otherwise the latest.

    Returns:
        A classifier with `predict`, `enhance` and `classes`, or for an enhancer's run, an enhancer
        like `load_enhancer`'s. Both have `step`, `digest` and `run`.

    Raises:
        GcartError: If `run` is not a readable run, the checkpoint is missing or corrupt, or the
            run needs a plug-in that is not registered.
    """
    from gcart_jax.inference.classifier import build_trained_model
    from gcart_jax.runs.resolve import read_checkpoint

    return build_trained_model(*read_checkpoint(run, step))


def load_enhancer(method: PathLike = DEFAULT_ENHANCER) -> "Enhancer":
    """Load a front-end with its trained weights.

    Args:
        method: A built-in enhancer's name, a method without weights such as "he", a run directory
            or a .safetensors file.

    Returns:
        An enhancer. Its `enhance(images, strength)` takes NumPy arrays, and calling it takes float
        images inside JAX code.

    Raises:
        GcartError: If `method` is unknown or unreadable, or has parameters but no trained weights.
    """
    from gcart_jax.enhancement.enhancer import open_enhancer

    return open_enhancer(method)


def enhance(
    image: "ArrayLike | PathLike",
    method: PathLike = DEFAULT_ENHANCER,
    strength: float = 1.0,
    *,
    exposure: float = 0.0,
    denoise: float | None = None,
    shadows: float | None = None,
    max_gain: float | None = None,
    same_as: "ArrayLike | PathLike | None" = None,
) -> "np.ndarray":
    """Correct the lighting of an image or a batch of images.

    Args:
        image: RGB pixels of shape (height, width, 3) or (count, height, width, 3), as uint8, uint16
            or floats in [0, 1]; or the path of a photo, which is converted to sRGB.
        method: A built-in enhancer's name, a method without weights such as "he", a run directory
            or a .safetensors file.
        strength: The blend between the input, 0, and the enhanced image, 1.
        exposure: An adjustment from -3 to 3 stops, applied after the enhancement.
        denoise: The denoising scale from 0 (off) to 4, or None for the enhancer's default. Only an
            enhancer with a `frontend.denoise` key accepts a number.
        shadows: How much a backlit subject is lifted, from 0 to 1. Only gcart_photo accepts it.
        max_gain: The largest factor, at least 1, by which the method multiplies a pixel's level.
            Only an enhancer with a `frontend.max_gain` key accepts a number.
        same_as: One photo's path or RGB pixels. Its correction replaces each image's own.

    Returns:
        The enhanced pixels, with the input's shape and dtype. Only integers are clipped.

    Raises:
        GcartError: If `image` has an invalid shape, dtype or range, or cannot be decoded; if
            `method` cannot be loaded; or if another argument is out of range.
    """
    enhancer = _load_adjusted_enhancer(method, denoise, shadows, max_gain, same_as)
    if isinstance(image, str | os.PathLike):
        from gcart_jax.image_io.decode import read_photo

        if Path(image).expanduser().is_dir():
            raise ConfigError(f"image {image} is a directory. Use gcart_jax.enhance_files.")
        photo = read_photo(Path(image).expanduser())
        return enhancer.enhance(photo.to_srgb(), strength, photo.mask, exposure)
    return enhancer.enhance(image, strength, exposure=exposure)


def enhance_files(
    source: PathLike,
    target: PathLike,
    method: PathLike = DEFAULT_ENHANCER,
    strength: float = 1.0,
    overwrite: bool = False,
    *,
    exposure: float = 0.0,
    denoise: float | None = None,
    shadows: float | None = None,
    max_gain: float | None = None,
    same_as: "ArrayLike | PathLike | None" = None,
    sequence: bool = False,
    fps: float | None = None,
    quality: int | None = None,
    dry_run: bool = False,
    report: PathLike | None = None,
) -> "list[FileResult]":
    """Enhance a photo, a video or a directory tree, as `gcart enhance` does.

    Args:
        source: The input file or directory.
        target: The output file or directory.
        method: A built-in enhancer's name, a method without weights such as "he", a run directory
            or a .safetensors file.
        strength: The blend between the input, 0, and the enhanced image, 1.
        overwrite: Whether to replace existing outputs. If False, a directory's outputs are
            reused only where the input, the arguments, the weights and the plug-ins are the same.
        exposure: An adjustment from -3 to 3 stops, applied after the enhancement.
        denoise: The denoising scale from 0 (off) to 4, or None for the enhancer's default. Only an
            enhancer with a `frontend.denoise` key accepts a number.
        shadows: How much a backlit subject is lifted, from 0 to 1. Only gcart_photo accepts it.
        max_gain: The largest factor, at least 1, by which the method multiplies a pixel's level.
            Only an enhancer with a `frontend.max_gain` key accepts a number.
        same_as: One photo's path or RGB pixels. Its correction replaces each image's own.
        sequence: Whether a directory's numbered photos are the frames of a video.
        fps: The frame rate of a sequence, or None for 30.
        quality: The lossy encoders' quality from 1 to 100, or None for each one's default.
        dry_run: Whether to write nothing but `report`. An invalid input is then not an error.
        report: The path of a CSV file for the results, which is written even if inputs are invalid.

    Returns:
        For each file, a named tuple of its `input` and `output` paths, the `action` ("enhanced",
        "copied", "converted", "kept", "skipped" or "failed"), the change in `stops`, the `lost`
        items and the `reason`.

    Raises:
        GcartError: Before anything is written, if an existing output cannot be reused. Immediately,
            if the disk is full. Otherwise after all other files, if any input is invalid.
    """
    from gcart_jax.enhancement.file_plan import plan_files
    from gcart_jax.enhancement.file_settings import FileSettings
    from gcart_jax.enhancement.files import FileEnhancer
    from gcart_jax.enhancement.postprocess import Postprocess

    plan = plan_files(source, target, overwrite, sequence, fps, report, same_as)
    enhancer = _load_adjusted_enhancer(method, denoise, shadows, max_gain, same_as)
    settings = FileSettings(enhancer, Postprocess(strength, exposure), quality=quality)
    results = FileEnhancer(plan, settings, dry_run).enhance_all()
    failures = [result.reason for result in results if result.action == "failed"]
    if failures and not dry_run:
        raise GcartError("\n".join(failures))
    return results


def stream(
    method: PathLike = DEFAULT_ENHANCER,
    strength: float = 1.0,
    *,
    exposure: float = 0.0,
    denoise: float | None = None,
    shadows: float | None = None,
    max_gain: float | None = None,
    same_as: "ArrayLike | PathLike | None" = None,
    fps: float = 30,
) -> "FrameStream":
    """Create a stateful enhancer for video frames, which smooths its curves to prevent flicker.

    Args:
        method: A built-in enhancer's name, a method without weights such as "he", a run directory
            or a .safetensors file.
        strength: The blend between the input, 0, and the enhanced image, 1.
        exposure: An adjustment from -3 to 3 stops, applied after the enhancement.
        denoise: The denoising scale from 0 (off) to 4, or None for the enhancer's default. Only an
            enhancer with a `frontend.denoise` key accepts a number.
        shadows: How much a backlit subject is lifted, from 0 to 1. Only gcart_photo accepts it.
        max_gain: The largest factor, at least 1, by which the method multiplies a pixel's level.
            Only an enhancer with a `frontend.max_gain` key accepts a number.
        same_as: One photo's path or RGB pixels. Its correction replaces each image's own.
        fps: The frame rate, which converts the smoothing time constants to frames.

    Returns:
        A callable that maps each RGB frame of shape (height, width, 3), in order, to the enhanced
        frame. Its `reset()` discards the state, as at a scene cut.

    Raises:
        GcartError: If `method` cannot be loaded, or another argument is out of range.
    """
    from gcart_jax.enhancement.postprocess import Postprocess
    from gcart_jax.enhancement.stream import FrameStream

    enhancer = _load_adjusted_enhancer(method, denoise, shadows, max_gain, same_as)
    return FrameStream(enhancer, Postprocess(strength, exposure), fps)


def _load_adjusted_enhancer(
    method: PathLike,
    denoise: float | None,
    shadows: float | None,
    max_gain: float | None,
    same_as: "ArrayLike | PathLike | None",
) -> "Enhancer":
    enhancer = load_enhancer(method)
    enhancer = enhancer.with_settings(denoise=denoise, shadows=shadows, max_gain=max_gain)
    return enhancer.with_reference(same_as)


def frontend(method: str = "gcart", **settings: Any) -> "Frontend":
    """Build an untrained front-end.

    Args:
        method: A value of `frontend.kind`, or a built-in config's name.
        **settings: Values of its `frontend` config keys, without the prefix, such as `bins=8`.

    Returns:
        A Flax module that maps NHWC images to `Enhanced`.

    Raises:
        GcartError: If `method` is unknown, or a setting is unknown, invalid or has no effect on
            the module.
    """
    return build_frontend_config(method, **settings).build()


def train(
    *configs: PathLike,
    overrides: Mapping[str, Any] | None = None,
    data: "PathLike | ArrayLike | Sequence[Any] | None" = None,
    callback: Callable[[dict[str, float]], object] | None = None,
) -> "Model | TrainedEnhancer":
    """Train a model as `gcart train` does, without the final evaluation.

    An interrupted run resumes, and a finished one is loaded.

    Args:
        *configs: YAML files or built-in configs' names, merged as `--config` merges them.
        overrides: Values by dotted key, which override `configs` as flags do.
        data: A replacement for `data.source`: a path, a `Dataset`, `(images, labels)` with
            optional class names as a third item, or images alone for an enhancer. Labels are class
            indices or names. The run does not store arrays, so pass them again to resume it.
        callback: Called in process 0 after each epoch, with that epoch's row of `metrics.jsonl`.

    Returns:
        The trained model, as `load` returns it.

    Raises:
        GcartError: If the config or the data is invalid, the run directory contains a different
            run, or training diverges.
    """
    from gcart_jax.runtime.sharding import is_primary_host
    from gcart_jax.training.checkpointing import build_metrics_row
    from gcart_jax.workflows.training import train_run

    def report_epoch(schedule: "Schedule", step: int, progress: "TrainProgress | None") -> None:
        if callback is not None and progress and progress.ends_epoch and is_primary_host():
            callback(build_metrics_row(progress, schedule))

    if callback is not None and not callable(callback):
        raise ConfigError(f"callback must be a function, got {callback!r:.80}.")
    files = [config if isinstance(config, str) else Path(config) for config in configs]
    values = {
        key: os.fspath(value) if isinstance(value, Path) else value
        for key, value in (overrides or {}).items()
    }
    if data is not None and "data.source" in values:
        raise ConfigError("Pass data or overrides['data.source'], not both.")
    if isinstance(data, str | os.PathLike):
        values["data.source"] = os.fspath(data)
        data = None
    elif data is not None:
        values["data.source"] = IN_MEMORY_SOURCE
    return load(train_run(load_config(files, values), report_epoch, arrays=data).path)


def load_dataset(
    source: PathLike,
    split: str = "train",
    size: tuple[int, int] | None = None,
    limit: int | None = None,
) -> Dataset:
    """Load one split of a labeled dataset into memory.

    Args:
        source: A value of `data.source`: "cifar10", "cifar100", "demo", "tfds:NAME" or a path.
        split: "train", "test" or "validation".
        size: The height and width to which images are resized, or None to keep their size.
        limit: The maximum number of images, stratified by class, or None for all.

    Returns:
        The images, labels and class names.

    Raises:
        GcartError: If an argument is invalid, or the source or its split is missing or unreadable.
    """
    from gcart_jax.datasets.evaluation_source import load_evaluation_split
    from gcart_jax.datasets.resizing import register_resized_images

    if split not in ("train", "test", "validation"):
        raise ConfigError(f"split must be train, test or validation, got {split!r}.")
    config = DataConfig(os.fspath(source), limit, size and (size[0], size[1]))
    examples = load_evaluation_split(config, split).take_subset(config.train_limit)
    if size:
        register_resized_images(examples.hashes)
    return Dataset(examples.pixels[:], examples.labels, list(examples.classes))


def corrupt(
    images: "ArrayLike", corruption: str, severity: int, suite: str | None = None
) -> "np.ndarray":
    """Apply a corruption exactly as evaluation does.

    Args:
        images: RGB pixels of shape (height, width, 3) or (count, height, width, 3), as uint8,
            uint16 or floats in [0, 1].
        corruption: The corruption's name, such as "darken" or "underexposure".
        severity: The severity's number, from 1 for the mildest.
        suite: The suite that defines `corruption`, or None for the first one that has it.

    Returns:
        Float32 images in [0, 1], with the input's shape.

    Raises:
        GcartError: If `images` is invalid, or `corruption`, `severity` or `suite` does not exist.
    """
    from gcart_jax.evaluation.corrupt_images import apply_named_corruption

    return apply_named_corruption(images, corruption, severity, suite)


def plot_curve(
    image: "ArrayLike | PathLike", method: "PathLike | Model | Enhancer" = DEFAULT_ENHANCER
) -> "Figure":
    """Plot an image before and after a front-end, and the tone curve of each channel.

    Args:
        image: RGB pixels of shape (height, width, 3), or the path of a photo.
        method: Anything that `load_enhancer` accepts, or a loaded enhancer or classifier.

    Returns:
        A Matplotlib figure with three axes: the input, the output and the curves.

    Raises:
        GcartError: If `image` is invalid, or `method` cannot be loaded or has no global curve.
    """
    from gcart_jax.reports.plots import plot_curve as plot

    model: Any = load_enhancer(method) if isinstance(method, str | os.PathLike) else method
    return plot(getattr(model, "enhancer", model), image)


def evaluate(
    predict: "Model | Callable[[Any], Any]",
    data: "PathLike | tuple[ArrayLike, ArrayLike]",
    suite: str = "camera",
    size: tuple[int, int] | None = None,
    batch_size: int | None = None,
    classes: Sequence[str] | None = None,
) -> dict[str, Any]:
    """Measure the accuracy of a classifier on clean and corrupted images.

    Args:
        predict: A loaded classifier, or a function that maps a batch of float32 NHWC images in
            [0, 1] to one row of class scores per image. A `jax.jit` function is compiled into the
            evaluation step, and any other is called from Python.
        data: `(images, labels)`, a `Dataset`, or a data source, whose test split is evaluated.
        suite: "paper", "camera", "cifar10c_lighting", "clean" or a registered suite.
        size: For a data source, the height and width to which its images are resized.
        batch_size: Images per batch, or None to choose it for the device.
        classes: For a data source, the class name of each output, if the outputs are not the
            source's classes in order.

    Returns:
        A dict with the accuracies in percent: "clean", "corruptions" (by name, one value per
        severity) and their "mean"; and with "suite", "count", "classes" and "repeats", the number
        of training images that were excluded, or None if that is unknown.

    Raises:
        GcartError: If an argument or `predict`'s output is invalid, the outputs cannot be mapped to
            the classes, or too many of the images are a loaded classifier's training images.
    """
    from gcart_jax.inference.evaluate import score_function

    return score_function(predict, data, suite, size, batch_size, classes)
