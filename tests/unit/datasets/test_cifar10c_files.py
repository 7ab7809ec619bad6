"""Reading and validating the files of CIFAR-10-C."""

import numpy as np
import pytest

from gcart_jax.datasets.cifar10c import open_cifar10c
from gcart_jax.errors import GcartError
from tests.helpers.cifar10c import write_cifar10c


def test_each_severity_is_one_block_of_rows(tmp_path):
    directory = write_cifar10c(tmp_path / "CIFAR-10-C", {}, row_count=20)
    np.save(directory / "fog.npy", np.tile(np.arange(20, dtype="u1"), (3, 2, 2, 1)).T)
    third_severity = open_cifar10c(tmp_path).split_by_severity("fog")[2]
    assert third_severity.pixels[:, 0, 0, 0].tolist() == [8, 9, 10, 11]
    assert third_severity.labels.tolist() == [2, 0, 1, 2]


@pytest.mark.parametrize(
    ("name", "content", "pattern"),
    [
        ("fog", np.zeros((21, 8, 12, 3), "u1"), r"\b21\b.*(five|\b5\b)|(five|\b5\b).*\b21\b"),
        ("fog", np.zeros((20, 8, 12, 3), "u1"), r"labels\.npy.*\b25\b"),
        ("fog", np.zeros((25, 8, 12, 3)), "uint8"),
        ("fog", np.array([{}]), "Cannot read"),
        ("labels", np.full(25, 10), r"\b0\b.{1,5}\b9\b"),
    ],
)
def test_invalid_file_is_rejected_by_name(tmp_path, name, content, pattern):
    directory = write_cifar10c(tmp_path / "c", {"snow": 1})
    np.save(directory / f"{name}.npy", content)
    with pytest.raises(GcartError, match=pattern) as error:
        open_cifar10c(directory)
    assert f"{name}.npy" in str(error.value)
