"""Loading datasets whose labels are in CSV files."""

import pytest
from numpy.testing import assert_array_equal

from gcart_jax.config.schema import DataConfig
from gcart_jax.datasets.evaluation_source import load_evaluation_split
from gcart_jax.datasets.sources import load_splits, load_training_split
from gcart_jax.errors import DatasetError
from tests.helpers.datasets import make_labeled_images, make_tiny_splits, write_class_directories
from tests.helpers.photos import save_image

PIXELS, _ = make_labeled_images(6, 0, (8, 12))


TRAIN_TABLE = "file,label\n0.png,cat\n1.png,café\n2.png,cat\n"


TEST_TABLE = "file,label\n0.png,café\n1.png,cat\n2.png,cat\n"


COMBINED_ROWS = "".join(
    f"{directory}/{row}\n"
    for directory, text in (("a", TRAIN_TABLE), ("b", TEST_TABLE))
    for row in text.split()[1:]
)


def write_csv_dataset(root, tables, directories=("images",), encoding="utf-8"):
    for index, image in enumerate(PIXELS[: 3 * len(directories)]):
        save_image(image, root / directories[index // 3] / f"{index % 3}.png")
    for name, text in tables.items():
        (root / name).write_bytes(text.encode(encoding))
    return DataConfig(str(root))


def list_label_names(split):
    return [split.classes[label] for label in split.labels]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (TRAIN_TABLE, "utf-8"),
        (TRAIN_TABLE.replace("\n", "\r\n"), "utf-8-sig"),
        (TRAIN_TABLE.replace(",", "\t"), "utf-16"),
        (TRAIN_TABLE.replace("\n", "\r"), "utf-8"),
        ("sep=;\n" + TRAIN_TABLE.replace(",", ";"), "utf-8"),
        ("My photos,\n,\n" + TRAIN_TABLE + ",\n\n", "utf-8"),
        (TRAIN_TABLE.partition("\n")[2], "utf-8"),
        (' Label , "File Name"\ncat , 2.PNG\n"cafe\u0301", images\\1.png\ncat,./0.png', "utf-8"),
        (",key,label\n0,2,cat\n1,0,cat\n2,1,café", "utf-8"),
        ("id,image_id,label\n0,2,cat\n1,0,cat\n2,1,café", "utf-8"),
        ("filename, cat, café\n0.png, 1, 0\n1.png, 0, 1\n2.png, 1, 0", "utf-8"),
        (",id,breed,\n0,2,cat,\n1,0,cat,\n2,1,café,\n", "utf-8"),
        (
            "width,path,Class\n12,C:\\me\\0.png,cat\n12,1.png,café\n12,2.png,cat\n12,2.png,cat",
            "utf-8",
        ),
    ],
)
def test_csv_dialects_give_the_same_labels(tmp_path, text, encoding):
    split = load_training_split(
        write_csv_dataset(tmp_path, {"labels.csv": text}, encoding=encoding)
    )
    assert list_label_names(split) == ["cat", "café", "cat"]
    assert_array_equal(split.pixels, PIXELS[:3])


def test_integer_labels_are_in_numerical_order(tmp_path):
    split = load_training_split(
        write_csv_dataset(tmp_path, {"train.csv": "id;label\n0;10\n1;2,0\n2;1E+00"})
    )
    assert (split.classes, split.labels.tolist()) == (("1", "2", "10"), [2, 1, 0])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TRAIN_TABLE + "7.png,cat\n8.png,cat", "line 5: '7.png' names no image; line 6"),
        ("9.png,cat\n0.png,cat\n1.png,dog", "line 1: '9.png'"),
        (TRAIN_TABLE + "0.png,dog", "lines 2 and 5 give 0.png different labels"),
        (TRAIN_TABLE.replace("café", "Cat"), "'Cat'"),
        (TRAIN_TABLE.replace("cat", ""), "have no label: line 2, line 4"),
        ("file,age,sex\n0.png,3,f\n1.png,4,m", "ambiguous label column.*'age', 'sex'"),
        ("id,label\nmissing,cat\n0,cat\n1,dog", "line 2: 'missing'"),
        ("file,weight\n0.png,1.5\n1.png,2", "weight holds measurements"),
        (TRAIN_TABLE.replace("café", "#REF!"), "have no label: line 3"),
        (TRAIN_TABLE.replace("café", "Smith, John"), "line 3 has more cells"),
        ("a,b,label\n0,2,cat\n1,0,cat\n2,1,dog", "columns 1 and 2 both name images"),
        ("file,label\na.jpg,cat", "line 2: 'a.jpg' names no image"),
        ("file,label\na,cat", "none of its columns names images"),
    ],
)
def test_invalid_table_error_names_the_cause(tmp_path, text, message):
    with pytest.raises(DatasetError, match=message):
        load_training_split(write_csv_dataset(tmp_path, {"train.csv": text}))


def test_legacy_encoding_is_rejected(tmp_path):
    with pytest.raises(DatasetError, match=r"line 3 .* CSV UTF-8"):
        load_training_split(
            write_csv_dataset(tmp_path, {"train.csv": TRAIN_TABLE}, encoding="cp1252")
        )


@pytest.mark.parametrize(
    ("tables", "directories"),
    [
        ({"train.csv": TRAIN_TABLE, "test.csv": TEST_TABLE}, ("train_images", "test_images")),
        ({"train/metadata.csv": TRAIN_TABLE, "test/metadata.csv": TEST_TABLE}, ("train", "test")),
        (
            {"train.csv": TRAIN_TABLE, "val.csv": TEST_TABLE, "test.csv": "file\n0.png"},
            ("train", "val"),
        ),
        (
            {"labels.csv": COMBINED_ROWS.replace("a/", "train/").replace("b/", "test/")},
            ("train", "test"),
        ),
        (
            {
                "all.csv": "split,file,label\n"
                + COMBINED_ROWS.replace("a/", "train,a/").replace("b/", "Test,b/")
            },
            "ab",
        ),
    ],
)
def test_each_split_gets_its_rows_and_files(tmp_path, tables, directories):
    training, scoring = load_splits(write_csv_dataset(tmp_path, tables, directories))
    assert (list_label_names(training), list_label_names(scoring)) == (
        ["cat", "café", "cat"],
        ["café", "cat", "cat"],
    )
    assert_array_equal([*training.pixels, *scoring.pixels], PIXELS)


@pytest.mark.parametrize(
    "text",
    ["file,width\n0000.png,12", "id,label\n0,a\n1,b", "caf\udce9", "nothing,about\nthe,images"],
)
def test_unrelated_table_leaves_the_class_directories(tmp_path, text):
    root = write_class_directories(tmp_path, {"all": make_tiny_splits()["train"]}) / "all"
    (root / "notes.csv").write_text(text, errors="surrogateescape")
    assert load_training_split(DataConfig(str(root))).classes == ("bird", "cat", "dog")


@pytest.mark.parametrize(("parent", "header"), [("", "file,species"), ("train/", "file,label")])
def test_shard_directories_are_not_classes(tmp_path, parent, header):
    rows = COMBINED_ROWS.replace("a/", "part_1/").replace("b/", "part_2/")
    config = write_csv_dataset(
        tmp_path, {"data.csv": f"{header}\n{rows}"}, (f"{parent}part_1", f"{parent}part_2")
    )
    assert load_training_split(config).classes == ("café", "cat")


def test_missing_image_is_not_taken_from_another_split(tmp_path):
    config = write_csv_dataset(
        tmp_path, {"train.csv": TRAIN_TABLE, "test.csv": TEST_TABLE}, ("train", "test")
    )
    (tmp_path / "train" / "2.png").unlink()
    with pytest.raises(DatasetError, match=r"'2\.png' names no image"):
        load_training_split(config)


def test_split_column_overrides_the_table_name(tmp_path):
    text = "file,label,split\n0.png,cat,train\n1.png,dog,train\n2.png,cat,test"
    assert list(map(len, load_splits(write_csv_dataset(tmp_path, {"train.csv": text})))) == [2, 1]


def test_table_as_the_source_is_read_again_after_an_edit(tmp_path):
    config = DataConfig(str(tmp_path / "custom.csv"))
    for text, first_label in ((TRAIN_TABLE, "cat"), (TEST_TABLE, "café")):
        write_csv_dataset(tmp_path, {"custom.csv": text})
        assert list_label_names(load_evaluation_split(config))[0] == first_label
