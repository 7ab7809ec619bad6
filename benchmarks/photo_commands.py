"""The time of the `gcart enhance` command, startup included."""

import subprocess
import sys
from pathlib import Path

from PIL import Image

from benchmarks.cases import Case, Scale, make_images
from benchmarks.timing import Measurement, time_repeats

_DISTINCT_SIZE_COUNT = 100


def measure_photos(case: Case, scale: Scale, directory: Path) -> Measurement:
    """Time one JPEG of the largest shape, or a directory of small ones of distinct sizes."""
    input_directory = directory / f"photos-{case.size}"
    input_directory.mkdir(exist_ok=True)
    shapes = [list(scale.shapes.values())[-1][1:]]
    if case.size == "folder":
        shapes = [(100 + 7 * index, 900 - 5 * index) for index in range(_DISTINCT_SIZE_COUNT)]
    for index, shape in enumerate(shapes):
        Image.fromarray(make_images((1, *shape))[0] // 4).save(
            input_directory / f"{index}.jpg", quality=95
        )
    command: list[str | Path] = [
        Path(sys.executable).with_name("gcart"),
        "enhance",
        input_directory,
        directory / "enhanced",
    ]
    return time_repeats(
        lambda: subprocess.run([*command, "--overwrite"], check=True, capture_output=True), 3
    )


def get_device_peak_bytes() -> None:
    return None
