"""Draw photos beside their enhanced versions in a random order, for a blind rating.

python -m benchmarks.blind_sheets DIRECTORY [DIRECTORY ...] --out SHEETS > key.txt

Each line of the key has a pair's number, the side that is enhanced, and the photo's path.
"""

import argparse
import random
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

import gcart_jax
from gcart_jax.image_io.decode import read_photo
from gcart_jax.image_io.listing import find_images

_PANEL_SIZE = 640, 460
_PAIRS_PER_SHEET = 2


def draw_sheet(panels: Sequence[tuple[str, np.ndarray]]) -> Image.Image:
    """Arrange labeled images in two columns."""
    width, height = _PANEL_SIZE
    sheet = Image.new("RGB", (2 * width, _PAIRS_PER_SHEET * height), (64, 64, 64))
    for index, (label, pixels) in enumerate(panels):
        panel = Image.fromarray(pixels)
        panel.thumbnail((width - 8, height - 24))
        left, top = index % 2 * width, index // 2 * height
        sheet.paste(panel, (left, top + 22))
        ImageDraw.Draw(sheet).text((left + 4, top), label, "white", font_size=18)
    return sheet


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directories", type=Path, nargs="+")
    parser.add_argument("--count", type=int, default=10, help="Photos from each directory.")
    parser.add_argument("--method", default="gcart_photo")
    parser.add_argument("--seed", type=int, default=0, help="Selects and orders the photos.")
    parser.add_argument("--out", type=Path, required=True, help="A new directory for the sheets.")
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True)
    enhancer = gcart_jax.load_enhancer(arguments.method)
    rng = random.Random(arguments.seed)
    files = [
        file
        for directory in arguments.directories
        for file in rng.sample(find_images(directory), arguments.count)
    ]
    rng.shuffle(files)
    for start in range(0, len(files), _PAIRS_PER_SHEET):
        panels = []
        for number, file in enumerate(files[start : start + _PAIRS_PER_SHEET], start):
            photo = read_photo(file).to_srgb(np.uint8)
            enhanced_side = rng.choice("AB")
            panels += [
                (f"{number} {side}", enhancer.enhance(photo) if side == enhanced_side else photo)
                for side in "AB"
            ]
            print(number, enhanced_side, file)
        draw_sheet(panels).save(arguments.out / f"{start:02}.png", compress_level=1)


if __name__ == "__main__":
    main()
