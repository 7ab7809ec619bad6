"""Build gcart_photo's training, validation and test sets from public photos.

python -m benchmarks.photo_sets --lol LOL --photos PHOTOS --panoramas HDRIS --out SETS
"""

import argparse
import random
import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from PIL import Image

from gcart_jax.enhancement.datasets.pairs import find_pairs
from gcart_jax.enhancement.datasets.panoramas import fuse_exposures
from gcart_jax.image_io.decode import read_photo
from gcart_jax.image_io.listing import find_images, list_subdirectories
from gcart_jax.image_io.resize import resize_and_center_crop

SPLITS = ("validation", "test")
LOL_VALIDATION = ("39", "99", "159", "232", "480", "541", "597", "659", "716", "775")
FRAME_LEVELS = {"dark": 0.10, "dim": 0.24, "bright": 0.72}
MEAN_LEVEL_RANGES = {"night": (5, 35), "good": (90, 190), "screenshots": (0, 255)}
_MAX_PHOTO_COUNT = 200
_SAME_SCENE_CORRELATION = 0.7
_MAX_SIDE = 512


def build_lol_sets(lol: Path, output_directory: Path) -> None:
    """Split LOL by scene, since it has most scenes at several exposures, eval15's too."""
    training, test = find_pairs(lol / "our485"), find_pairs(lol / "eval15")
    validation = {name: training[name] for name in LOL_VALIDATION}
    scored_signatures = np.stack(
        [_compute_signature(reference) for _, reference in [*validation.values(), *test.values()]]
    )
    distinct_pairs = {
        name: pair
        for name, pair in training.items()
        if (scored_signatures @ _compute_signature(pair[1])).max() < _SAME_SCENE_CORRELATION
    }
    for split, pairs in {"train": distinct_pairs, "validation": validation, "test": test}.items():
        _link_pairs(pairs, output_directory / split / "lol")


def build_benchmark_sets(benchmark: Path, name: str, output_directory: Path) -> None:
    """Link a paired benchmark's test set, and every tenth training pair for validation."""
    validation = list(find_pairs(benchmark / "train").items())[::10]
    test = list(find_pairs(benchmark / "test").items())
    for split, pairs in zip(SPLITS, (validation, test), strict=True):
        _link_pairs(dict(pairs), output_directory / split / name)


def build_unpaired_sets(photos: Path, name: str, output_directory: Path) -> None:
    """Link a random sample of the photos whose mean level is in `MEAN_LEVEL_RANGES[name]`.

    A photo is for validation if the first number in its name, or else the name's length, is even.
    """
    files = find_images(photos)
    random.Random(0).shuffle(files)
    low, high = MEAN_LEVEL_RANGES[name]
    counts = dict.fromkeys(SPLITS, 0)
    for file in files:
        number = re.search(r"\d+", file.stem)
        split = SPLITS[(int(number[0]) if number else len(file.stem)) % 2]
        if counts[split] < _MAX_PHOTO_COUNT and low <= _read_downscaled(file).mean() <= high:
            _create_link(file, output_directory / split / name / file.name)
            counts[split] += 1


def build_bracket_sets(brackets: Path, output_directory: Path) -> None:
    """Pair each bracket's frames nearest to `FRAME_LEVELS` with its exposure fusion."""
    for index, directory in enumerate(list_subdirectories(brackets)):
        frames = [_read_downscaled(file) for file in find_images(directory)]
        if len(frames) < 3:
            continue
        reference = np.rint(255 * fuse_exposures([frame / 255 for frame in frames])).astype(
            np.uint8
        )
        levels = np.array([frame.mean() / 255 for frame in frames])
        for name, level in FRAME_LEVELS.items():
            nearest = frames[abs(levels - level).argmin()]
            _save_pair(nearest, reference, output_directory / SPLITS[index % 2] / name, index)


def _compute_signature(file: Path) -> np.ndarray:
    """Return a unit vector. The dot product of two is the correlation of their thumbnails."""
    gray = resize_and_center_crop(read_photo(file).to_srgb(), (16, 24)).mean(-1).ravel()
    return (gray - gray.mean()) / np.linalg.norm(gray - gray.mean())


def _read_downscaled(file: Path) -> np.ndarray:
    image = Image.fromarray(read_photo(file, _MAX_SIDE).to_srgb(np.uint8))
    image.thumbnail((_MAX_SIDE, _MAX_SIDE))
    return np.asarray(image)


def _save_pair(source: np.ndarray, reference: np.ndarray, directory: Path, index: int) -> None:
    for side, pixels in {"input": source, "reference": reference}.items():
        (directory / side).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(directory / side / f"{index}.png", compress_level=1)


def _link_pairs(pairs: Mapping[str, tuple[Path, Path]], directory: Path) -> None:
    for name, pair in pairs.items():
        for side, file in zip(("low", "high"), pair, strict=True):
            _create_link(file, directory / side / f"{name}{file.suffix}")


def _create_link(file: Path, link: Path) -> None:
    link.parent.mkdir(parents=True, exist_ok=True)
    link.symlink_to(file.resolve())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_argument = parser.add_argument
    add_argument("--lol", type=Path, required=True, help="The directory of our485 and eval15.")
    add_argument("--photos", type=Path, required=True, help="A directory of well-exposed photos.")
    add_argument("--panoramas", type=Path, required=True, help="A directory of .hdr files.")
    add_argument(
        "--brackets", type=Path, help="For scoring: one subdirectory of frames for each scene."
    )
    add_argument("--night", type=Path, help="For scoring: real night photos.")
    add_argument("--good", type=Path, help="For scoring: photos that are mostly well exposed.")
    add_argument("--screenshots", type=Path, help="For scoring: screenshots.")
    add_argument("--mit", type=Path, help="For scoring: MIT's train and test pairs.")
    add_argument("--lsrw", type=Path, help="For scoring: LSRW's train and test pairs.")
    add_argument(
        "--out", type=Path, required=True, help="The output directory, which must not exist."
    )
    arguments = parser.parse_args()
    if arguments.out.exists():
        parser.error(f"--out {arguments.out} already exists")
    build_lol_sets(arguments.lol, arguments.out)
    for name in ("photos", "panoramas"):
        source = getattr(arguments, name)
        for file in find_images(source):
            # Flattened, since training skips a directory with a name such as `validation`.
            flat_name = "-".join(file.relative_to(source).parts)
            _create_link(file, arguments.out / "train" / name / flat_name)
    if arguments.brackets:
        build_bracket_sets(arguments.brackets, arguments.out)
    for name, source in vars(arguments).items():
        if source and name in MEAN_LEVEL_RANGES:
            build_unpaired_sets(source, name, arguments.out)
        elif source and name in ("mit", "lsrw"):
            build_benchmark_sets(source, name, arguments.out)


if __name__ == "__main__":
    main()
