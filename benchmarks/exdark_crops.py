"""Cut one object crop from each photo of your own copy of ExDark (Loh and Chan, 2019).

python -m benchmarks.exdark_crops IMAGES LABELS OUT

Even-numbered photos go to OUT/validation, and odd-numbered ones to OUT/test. OUT/classes.txt maps
ImageNet's outputs to ExDark's classes. ExDark's terms forbid redistributing the crops:
https://github.com/cs-chan/Exclusively-Dark-Image-Dataset
"""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image

from gcart_jax.cli.main import report_errors
from gcart_jax.errors import DatasetError, OutputConflictError, wrap_errors
from gcart_jax.image_io.listing import find_images

CROP_SIZE = 128
_MARGIN_FACTOR = 1.15
_MIN_BOX_SIDE = 48

# ExDark's classes in label order, and the ImageNet outputs that count as each.
_IMAGENET_OUTPUTS = {
    "bicycle": [444, 671],
    "boat": [472, 510, 554, 576, 625, 628, 814, 871, 914, 484, 724, 780],
    "bottle": [440, 720, 737, 898, 907],
    "bus": [654, 779, 874],
    "car": [407, 436, 468, 511, 609, 627, 656, 661, 717, 751, 817],
    "cat": range(281, 286),
    "chair": [423, 559, 765, 857],
    "cup": [441, 504, 572, 967, 968],
    "dog": range(151, 269),
    "motorbike": [665, 670],
    "people": [981, 982, 983],
    "table": [526, 532, 736],
}


def cut_crop(photo: Image.Image, boxes: np.ndarray) -> tuple[str, Image.Image] | None:
    """Return the class of the largest box and the square around it, or None if it is too small.

    Each row of `boxes` is a class index, then left, top, width and height as fractions.
    """
    label, *box = boxes[np.argmax(boxes[:, 3] * boxes[:, 4])]
    corner, extent = np.reshape(box, (2, 2)) * photo.size
    if extent.max() < _MIN_BOX_SIDE:
        return None
    side = min(_MARGIN_FACTOR * extent.max(), *photo.size)
    start = np.clip(corner + (extent - side) / 2, 0, np.subtract(photo.size, side))
    bounds = (*start, *np.minimum(start + side, photo.size))
    crop = photo.convert("RGB").resize((CROP_SIZE, CROP_SIZE), Image.Resampling.BICUBIC, bounds)
    return list(_IMAGENET_OUTPUTS)[int(label)], crop


def write_crops(images: Path, labels: Path, out: Path) -> None:
    """Write the crops and the class mapping to the new directory `out`."""
    if out.exists():
        raise OutputConflictError(f"{out} exists. Choose a new output directory.")
    label_files = {path: labels / f"{path.stem}.txt" for path in find_images(images)}
    if not label_files:
        raise DatasetError(f"{images} has no photos.")
    for path, label_file in label_files.items():
        if not (path.stem[-1].isdecimal() and label_file.is_file()):
            raise DatasetError(f"{path} needs a numbered name, and its boxes in {label_file}.")
    for path, label_file in label_files.items():
        with wrap_errors(f"Cannot crop {path}", OSError, ValueError, IndexError):
            boxes = np.array(label_file.read_text().split(), float).reshape(-1, 5)
            with Image.open(path) as photo:
                result = cut_crop(photo, boxes) if len(boxes) else None
        if result:
            directory = out / ("validation", "test")[int(path.stem[-1]) % 2] / result[0]
            directory.mkdir(parents=True, exist_ok=True)
            result[1].save(directory / f"{path.stem}.png", compress_level=1, icc_profile=None)
    names = {output: name for name, outputs in _IMAGENET_OUTPUTS.items() for output in outputs}
    (out / "classes.txt").write_text("\n".join(names.get(index, "-") for index in range(1000)))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path, help="The photos, whose names end in their numbers.")
    parser.add_argument("labels", type=Path, help="One NAME.txt of boxes for each photo.")
    parser.add_argument("out", type=Path, help="The output directory, which must not exist.")
    return report_errors(lambda: write_crops(**vars(parser.parse_args())))


if __name__ == "__main__":
    raise SystemExit(main())
