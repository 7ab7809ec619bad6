"""`gcart enhance`."""

import math
from typing import Any

from gcart_jax.cli.arguments import Parser
from gcart_jax.cli.help_texts import METHOD_HELP
from gcart_jax.config.methods import DEFAULT_ENHANCER
from gcart_jax.errors import GcartError

_PROGRESS_STEPS_PER_FILE = 1024  # A power of 2, so that tqdm sums the fractions exactly.


def add_arguments(parser: Parser) -> None:
    add = parser.add_argument
    add("input", metavar="INPUT", help="A photo, a video, or a directory of them.")
    add("output", metavar="OUTPUT", help="A file, or a directory that mirrors INPUT's names.")
    add("--method", default=DEFAULT_ENHANCER, help=f"{METHOD_HELP} Default: {DEFAULT_ENHANCER}.")
    add(
        "--strength",
        metavar="S",
        type=float,
        default=1.0,
        help="Blend between the input (0) and the enhanced image (1). Default: 1.",
    )
    add(
        "--exposure",
        metavar="STOPS",
        type=float,
        default=0.0,
        help="Exposure adjustment after the enhancement, from -3 to 3 stops. Default: 0.",
    )
    add(
        "--denoise",
        metavar="D",
        type=float,
        help="Denoising scale, from 0 (off) to 4. It applies only where the image is brightened. "
        "Default: 1.",
    )
    add(
        "--shadows",
        metavar="X",
        type=float,
        help="Lift a backlit subject, from 0 to 1, even in a well-exposed photo. Default: 0.",
    )
    add(
        "--max_gain",
        metavar="X",
        type=float,
        help="The largest factor, at least 1, by which the method multiplies a pixel's level.",
    )
    add(
        "--same_as",
        metavar="PHOTO",
        help="Give every photo and frame the one correction that is fitted to PHOTO.",
    )
    add(
        "--sequence",
        action="store_true",
        help="Treat a directory's numbered photos as the frames of a video.",
    )
    add("--fps", type=float, help="With --sequence: frames per second. Default: 30.")
    add("--compare", action="store_true", help="Write the input and the result side by side.")
    add(
        "--quality",
        metavar="Q",
        type=int,
        help="Encoder quality from 1 to 100. It has no effect on PNG, TIFF, BMP and GIF. "
        "Default: 95 for JPEG and WebP, and 90 for AVIF and clips.",
    )
    add(
        "--dry_run",
        action="store_true",
        help="Print what would be done with each file, and write nothing but a --report.",
    )
    add(
        "--report",
        metavar="FILE.csv",
        help="Write each file's action, change in stops and lost metadata to a CSV file.",
    )
    add("--overwrite", action="store_true", help="Replace existing outputs, but never an input.")


def run(arguments: dict[str, Any]) -> None:
    from gcart_jax.cli.terminal import ProgressBar, prepare_process
    from gcart_jax.runtime import compilation, executable_cache

    prepare_process()
    if compilation.command_start_time_ns:
        executable_cache.preload_recent_executables(compilation.command_start_time_ns)

    from gcart_jax.cli.enhance_summary import print_dry_run, print_summary
    from gcart_jax.enhancement.enhancer import open_enhancer
    from gcart_jax.enhancement.file_plan import plan_files
    from gcart_jax.enhancement.file_settings import FileSettings
    from gcart_jax.enhancement.files import FileEnhancer
    from gcart_jax.enhancement.postprocess import Postprocess

    plan_keys = ("input", "output", "overwrite", "sequence", "fps", "report", "same_as")
    plan = plan_files(*(arguments[key] for key in plan_keys))
    postprocess = Postprocess(arguments["strength"], arguments["exposure"])
    method_settings = {key: arguments[key] for key in ("denoise", "shadows", "max_gain")}
    enhancer = open_enhancer(arguments["method"]).with_settings(**method_settings)
    enhancer = enhancer.with_reference(arguments["same_as"])
    settings = FileSettings(enhancer, postprocess, arguments["compare"], arguments["quality"])

    def show_progress(completed_count: int, clip_fraction: float, job_count: int) -> None:
        if job_count > 1 or clip_fraction:
            # It stays below 1, since the bar closes when it reaches the total.
            steps = math.floor((_PROGRESS_STEPS_PER_FILE - 1) * clip_fraction)
            completed = completed_count + steps / _PROGRESS_STEPS_PER_FILE
            bar.show("Enhancing", completed, job_count, unit="file", unit_scale=True)

    with ProgressBar() as bar:
        results = FileEnhancer(plan, settings, arguments["dry_run"], show_progress).enhance_all()
    if arguments["dry_run"]:
        print_dry_run(results)
    else:
        print_summary(plan, results, arguments["output"])
    if plan.report_path:
        print(f"Saved the report {plan.report_path}")
    failures = [GcartError(result.reason) for result in results if result.action == "failed"]
    if failures:
        raise ExceptionGroup("Some files failed", failures)
