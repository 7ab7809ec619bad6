"""The entry point of `gcart export`. The extension of the output path selects the format."""

from collections.abc import Sequence
from pathlib import Path

import jax

from gcart_jax.compare.adapters.loader import open_model
from gcart_jax.config.methods import DEFAULT_ENHANCER, WEIGHTS_SUFFIX
from gcart_jax.config.requests import ModelSpec
from gcart_jax.enhancement.enhancer import Enhancer, open_enhancer
from gcart_jax.errors import ConfigError, OutputConflictError
from gcart_jax.export.compact_copy import write_compact_copy
from gcart_jax.export.cube import build_cube_lut
from gcart_jax.export.timm_model import check_timm_destination, write_timm_model
from gcart_jax.image_io.decode import read_photo
from gcart_jax.inference.classifier import Model, build_trained_model
from gcart_jax.runs.resolve import read_checkpoint
from gcart_jax.runtime.atomic_write import write_bytes, write_text

_SUFFIXES = (".onnx", ".cube", WEIGHTS_SUFFIX)


def write_export(
    out: Path,
    run: str | None = None,
    method: str = DEFAULT_ENHANCER,
    frontend_only: bool = False,
    image: Path | None = None,
    overwrite: bool = False,
    dtype: str | None = None,
    lut: str | None = None,
    denoise: float | None = None,
    ignore_bars: bool = False,
    model_spec: ModelSpec = ModelSpec(),  # noqa: B008  (It is frozen.)
    format: str | None = None,
) -> str:
    """Export a run or a front-end.

    Args:
        out: An .onnx, .cube or .safetensors file, or a new directory for a compact copy of `run`.
        run: The run to export.
        method: The front-end to export if `run` is None.
        frontend_only: Whether to omit the run's backbone from an ONNX file.
        image: The photo whose curves a .cube file holds.
        overwrite: Whether an existing file may be replaced.
        dtype: The dtype of an ONNX file's images: `float32`, the default, or `uint8`.
        lut: The kind of .cube file: `1d`, the default, or `3d`.
        denoise: Overrides the front-end's denoising strength.
        ignore_bars: Whether an ONNX front-end enhances black bars too, and so has no control flow.
        model_spec: The model that follows the front-end in an ONNX file, as `--model` specifies it.
        format: `timm` writes `run` to the directory `out`, whatever its suffix.

    Returns:
        A description of what was written.

    Raises:
        ConfigError: If an option has no effect on this format, or contradicts another.
        OutputConflictError: If `out` exists and may not be replaced.
        GcartError: If an input cannot be read, or ONNX conversion or verification fails.
    """
    suffix = out.suffix.lower()
    if format == "timm":
        has_options = any((frontend_only, image, dtype, lut, denoise is not None, ignore_bars))
        if run is None or has_options or model_spec != ModelSpec() or suffix in _SUFFIXES:
            raise ConfigError(
                "--format timm takes only --run, a directory as --out, and --overwrite."
            )
        return _write_timm(out, run, overwrite)
    if suffix != ".onnx" and (dtype or model_spec.model or frontend_only or ignore_bars):
        raise ConfigError(
            "--dtype, --model, --frontend_only and --ignore_bars apply only to an .onnx file, but "
            f"--out is {out}."
        )
    if frontend_only and (run is None or model_spec.model):
        raise ConfigError("--frontend_only requires a classifier's --run, and no --model.")
    if model_spec != ModelSpec() and not model_spec.model:
        raise ConfigError("--size, --mean and the other model flags require --model.")
    if denoise is not None and suffix not in (".onnx", WEIGHTS_SUFFIX):
        raise ConfigError(
            f"--denoise applies only to an .onnx or {WEIGHTS_SUFFIX} file, but --out is {out}."
        )
    if not suffix and run is not None and not (image or lut):
        if out.exists():
            raise OutputConflictError(
                f"{out} exists, and a directory is never replaced. Choose another --out."
            )
        write_compact_copy(*read_checkpoint(run), out)
        return "a compact copy of the run, which can be evaluated but not resumed"
    if suffix not in _SUFFIXES:
        raise ConfigError(f"--out must end in one of {', '.join(_SUFFIXES)}, got {out}.")
    if lut and suffix != ".cube":
        raise ConfigError(f"--lut applies only to a .cube file, but --out is {out}.")
    if (suffix == ".cube") != (image is not None):
        raise ConfigError(
            "--image and a .cube file for --out require each other: the file holds the curves for "
            "one photo."
        )
    _check_replaceable(out, model_spec, overwrite)
    model = None if run is None else build_trained_model(*read_checkpoint(run))
    enhancer = (model.enhancer if model else open_enhancer(method)).with_settings(denoise=denoise)
    if image is not None:
        write_text(out, build_cube_lut(enhancer, read_photo(image), lut or "1d"))
        return f"the curves of {enhancer.config.kind} for {image}"
    if suffix == WEIGHTS_SUFFIX:
        return _write_weights(out, enhancer)
    if frontend_only and not isinstance(model, Model):
        raise ConfigError(f"{run} contains only a front-end, so remove --frontend_only.")
    is_full_model = not frontend_only and not model_spec.model
    classifier = model if isinstance(model, Model) and is_full_model else None
    if classifier and denoise is not None:
        raise ConfigError(
            "A classifier is exported as it was trained, so --denoise requires --frontend_only."
        )
    if ignore_bars and (classifier or model_spec.model):
        raise ConfigError(
            "--ignore_bars applies only to a front-end alone. A model's input is never cropped."
        )
    return _write_onnx(out, enhancer, classifier, model_spec, dtype or "float32", ignore_bars)


def _check_replaceable(out: Path, model_spec: ModelSpec, overwrite: bool) -> None:
    if not out.exists():
        return
    if model_spec.model and Path(model_spec.model).expanduser().resolve() == out.resolve():
        raise OutputConflictError(
            f"{out} is the --model file, which is never overwritten. Choose another --out."
        )
    if not overwrite:
        raise OutputConflictError(f"{out} exists. Add --overwrite to replace it.")


def _write_timm(out: Path, run: str, overwrite: bool) -> str:
    check_timm_destination(out, overwrite)
    difference = write_timm_model(Model.from_checkpoint(*read_checkpoint(run)), out)
    summary = f"a model for timm.create_model({f'local-dir:{out}'!r}, pretrained=True)"
    if difference is None:
        return f"{summary}. Its logits were not checked, because timm is not installed"
    return f"{summary}. On sample images, timm's logits match this run's to within {difference:.1e}"


def _write_weights(out: Path, enhancer: Enhancer) -> str:
    if not jax.tree.leaves(enhancer.variables):
        raise ConfigError(
            f"The front-end {enhancer.config.kind} has no weights, so --out cannot be a "
            f"{WEIGHTS_SUFFIX} file. Pass its name to --method, or export an .onnx file."
        )
    write_bytes(out, enhancer.to_bytes())
    return f"the weights of the front-end {enhancer.config.kind}, for --method"


def _write_onnx(
    out: Path,
    enhancer: Enhancer,
    classifier: Model | None,
    model_spec: ModelSpec,
    dtype: str,
    ignore_bars: bool,
) -> str:
    from gcart_jax.export import onnx_model  # It requires the onnx extra.

    image_size: Sequence[int] | None
    if model_spec.model:
        model = open_model(model_spec, reads_classes=False)
        if model.run_model and model_spec != ModelSpec(model_spec.model):
            raise ConfigError(
                f"{model.name} is a run, which is exported as it was trained, so remove --size, "
                "--mean and the other model flags."
            )
        if model.run_model:
            exported = onnx_model.export_classifier(model.run_model, dtype, enhancer)
        else:
            exported = onnx_model.export_joined(enhancer, model, dtype)
        image_size = model.preprocessing.size
        output = f"the outputs of {model.name}"
    elif classifier:
        exported = onnx_model.export_classifier(classifier, dtype)
        image_size = classifier.run.data.image_size
        output = "logits"
    else:
        exported = onnx_model.export_frontend(enhancer, dtype, ignore_bars)
        image_size = None
        output = "enhanced"
    write_bytes(out, exported.content)
    height, width = image_size or ("height", "width")
    is_quantized = dtype == "uint8" and output == "enhanced"
    tolerance = "one 8-bit level" if is_quantized else f"{exported.max_difference:.1e}"
    return (
        f"{dtype} images (batch, {height}, {width}, 3) to {output}. On sample images, ONNX Runtime "
        f"matches the original to within {tolerance}"
    )
