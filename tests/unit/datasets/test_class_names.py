"""Reading the names of a model's outputs from a `--classes` file."""

import pytest

from gcart_jax.datasets.class_mapping import match_classes, pool_outputs
from gcart_jax.datasets.class_names import read_class_names
from gcart_jax.errors import GcartError

REMEDY = "pass --classes"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "\ufeffdog\r\nsea lion\r\ncat\r\n"),
        ("a.txt", "0 dog\n1 sea lion\n2 cat"),
        ("a.txt", "2\tcat\n0\tdog\n1\tsea lion"),
        ("a.txt", "1 dog\n2 sea lion\n3 cat"),
        ("a.csv", "3,cat\n1,dog\n2,sea lion"),
        ("a.csv", "cat,2\ndog,0\nsea lion,1"),
        ("a.yaml", "0: dog\n1: sea lion\n2: cat"),
        ("a.txt", "{0: 'dog',\n 1: 'sea lion',\n 2: 'cat'}"),
        ("a.json", '["dog", "sea lion", "cat"]'),
        ("a.json", '{"cat": 2, "dog": 0, "sea lion": 1}'),
        ("a.json", '{"2": "cat", "0": ["n02084071", "dog"], "1": "sea lion"}'),
    ],
)
def test_classes_file_formats_give_the_same_outputs(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    names = read_class_names(tmp_path / name)
    assert match_classes(["cat", "dog", "sea_lion"], names, 3, REMEDY) == [2, 0, 1]


@pytest.mark.parametrize(
    ("text", "classes", "outputs"),
    [
        ('{"0": 0, "10": 1, "2": 2}', ["0", "2", "10"], [0, 2, 1]),
        ("1 euro\n2 euro", ["2 euro", "1 euro"], [1, 0]),
    ],
)
def test_numbers_in_class_names_are_kept(tmp_path, text, classes, outputs):
    (tmp_path / "a.txt").write_text(text)
    names, _ = pool_outputs(read_class_names(tmp_path / "a.txt"))
    assert match_classes(classes, names, len(names), REMEDY) == outputs


@pytest.mark.parametrize("text", ["", '{"cat": 0, "dog": 2}', '{"cat": 0, "dog": 0}', "3", "[cat"])
def test_malformed_classes_file_is_rejected(tmp_path, text):
    (tmp_path / "a.json").write_text(text)
    with pytest.raises(GcartError, match="Cannot read the class names"):
        read_class_names(tmp_path / "a.json")
