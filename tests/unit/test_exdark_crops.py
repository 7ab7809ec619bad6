"""The ExDark crops, on generated photos."""

import numpy as np
import pytest
from PIL import Image

from benchmarks.exdark_crops import CROP_SIZE, write_crops
from gcart_jax.errors import DatasetError

BOXES = {
    "00001": "0 0.5 0.5 0.1 0.1\n8 0 0 0.25 0.5",  # The largest is a dog, in a corner.
    "00002": "5 0 0 0.25 0.5",
    "00003": "5 0 0 0.1 0.2",  # 40 pixels.
    "00004": "",
}


@pytest.fixture
def directory(tmp_path):
    photo = np.zeros((200, 400, 3), np.uint8)
    photo[:100, :100] = 255
    for name, boxes in BOXES.items():
        Image.fromarray(photo).save(tmp_path / f"{name}.png")
        (tmp_path / f"{name}.txt").write_text(boxes)
    return tmp_path


def test_largest_boxes_are_cropped_and_split_by_parity(directory):
    out = directory / "out"
    write_crops(directory, directory, out)
    paths = sorted(path.relative_to(out).as_posix() for path in out.rglob("*.png"))
    assert paths == ["test/dog/00001.png", "validation/cat/00002.png"]
    crop = np.asarray(Image.open(out / paths[0]))
    assert (crop[0, :, 0] > 127).sum() == round(CROP_SIZE / 1.15)
    assert (out / "classes.txt").read_text().splitlines()[150:152] == ["-", "dog"]


def test_a_missing_label_file_is_rejected_before_any_crop(directory):
    (directory / "00004.txt").unlink()
    with pytest.raises(DatasetError, match=r"00004\.txt"):
        write_crops(directory, directory, directory / "out")
    assert not (directory / "out").exists()
