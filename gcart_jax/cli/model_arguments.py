"""The flags that describe the user's model, for `compare` and `export`."""

import dataclasses
from typing import Any

from gcart_jax.cli.arguments import Parser
from gcart_jax.config.requests import ModelSpec
from gcart_jax.config.settings import SettingError
from gcart_jax.errors import ConfigError


def add_model_arguments(parser: Parser, required: bool) -> None:
    add = parser.add_argument_group("your model", "Flags override its metadata.").add_argument
    add(
        "--model",
        required=required,
        help="A run, an ONNX file, a timm or Transformers classifier by hub name or directory, "
        "or a function that a --plugin registers.",
    )
    add("--size", metavar="N", nargs="+", type=int, help="Input size: a side, or height and width.")
    add("--crop", metavar="FRACTION", type=float, help="Center-crop this fraction of each side.")
    add(
        "--resize",
        choices=("crop", "squash"),
        help="For another aspect ratio: center-crop the image, or scale each axis separately.",
    )
    add("--layout", choices=("nchw", "nhwc"), help="The input's axis order.")
    add(
        "--mean",
        metavar="X",
        nargs="+",
        type=float,
        help="Mean subtracted from values in [0, 1]. One number or three.",
    )
    add(
        "--std",
        metavar="X",
        nargs="+",
        type=float,
        help="Standard deviation that then divides them. One number or three.",
    )
    add("--bgr", action="store_true", help="The input, --mean and --std are in BGR order.")
    add(
        "--classes",
        metavar="FILE",
        help="Output class names: one per line, optionally numbered, or a JSON list or mapping.",
    )
    add("--output_name", metavar="NAME", help="The ONNX output that holds the class scores.")
    add(
        "--scores",
        choices=("logits", "probabilities"),
        help="The type of the outputs. Used to sum outputs that share a name in --classes.",
    )


def pop_model_spec(arguments: dict[str, Any]) -> ModelSpec:
    """Remove and validate the arguments that `add_model_arguments` declares."""
    options = {field.name: arguments.pop(field.name) for field in dataclasses.fields(ModelSpec)}
    for name, length in (("size", 2), ("mean", 3), ("std", 3)):
        if values := options[name]:
            if len(values) not in (1, length):
                raise ConfigError(f"--{name} takes 1 or {length} numbers, got {len(values)}.")
            options[name] = tuple(values * (length // len(values)))
    if (options["mean"] is None) != (options["std"] is None):
        raise ConfigError("Set --mean and --std together.")
    try:
        return ModelSpec(**options)
    except SettingError as error:
        raise ConfigError(f"--{error}") from error
