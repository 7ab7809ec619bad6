"""`gcart export`."""

from typing import Any

from gcart_jax.cli.arguments import Parser, parse_path
from gcart_jax.cli.help_texts import METHOD_HELP, RUN_HELP
from gcart_jax.cli.model_arguments import add_model_arguments, pop_model_spec


def add_arguments(parser: Parser) -> None:
    source_group = parser.add_mutually_exclusive_group(required=True)
    source_group.add_argument("--run", help=RUN_HELP)
    source_group.add_argument("--method", help=f"A front-end, instead of --run. {METHOD_HELP}")
    add = parser.add_argument
    add(
        "--out",
        type=parse_path,
        required=True,
        help="A .onnx, .cube or .safetensors file, or a directory for timm or a compact run copy.",
    )
    add(
        "--format",
        choices=("timm",),
        help="Write a ResNet run as a directory that timm loads. Default: by the suffix of --out.",
    )
    add("--frontend_only", action="store_true", help="Omit the run's backbone.")
    add("--image", type=parse_path, help="For a .cube table: the photo whose curve is exported.")
    add(
        "--lut",
        choices=("1d", "3d"),
        help="The .cube table's dimensionality. ffmpeg's lut3d requires 3d. Default: 1d.",
    )
    add(
        "--dtype",
        choices=("float32", "uint8"),
        help="The image dtype of an ONNX file. Default: float32.",
    )
    add(
        "--denoise",
        metavar="D",
        type=float,
        help="Denoising scale, as in enhance. 0 gives a much smaller file.",
    )
    add(
        "--ignore_bars",
        action="store_true",
        help="Disable black bar detection, so that a front-end's ONNX graph has no Loop operator.",
    )
    add("--overwrite", action="store_true", help="Replace an existing file at --out.")
    add_model_arguments(parser, required=False)


def run(arguments: dict[str, Any]) -> None:
    model_spec = pop_model_spec(arguments)

    from gcart_jax.cli.terminal import prepare_process
    from gcart_jax.export.formats import write_export

    prepare_process()
    summary = write_export(**arguments, model_spec=model_spec)
    print(f"Saved in {arguments['out']}: {summary}.")
