"""A label table gives every row or an error, and is never ignored silently.

These tests only resolve files and labels, so they decode no image and their files are empty.
"""

import csv
import io

import numpy as np
import pytest

from gcart_jax.datasets import csv_dataset, image_folder
from gcart_jax.datasets.split import EncodedSplit
from gcart_jax.errors import DatasetError, GcartError
from gcart_jax.image_io.listing import OUTPUT_MARKER_FILE

BATCHES = [f"batch_{'ab'[index // 10]}/im{index}.png" for index in range(20)]


CLASS_FILES = [f"{'cat' if index < 4 else 'dog'}/{index}.png" for index in range(8)]


LABELS = ["cat", "café au lait", "cat", "dog", "dog", "café au lait"]


ROWS = [[f"im{index}.png", label, "note"] for index, label in enumerate(LABELS)]


HEADER = ["file", "label", "note"]


@pytest.fixture
def read_labels(tmp_path, monkeypatch):
    """Write a dataset, and return one split's label for each file's relative path."""

    def list_labels(root, split, files, labels, classes):
        paths = (file.relative_to(root).as_posix() for file in files)
        return EncodedSplit(files, dict(zip(paths, np.take(classes, labels), strict=True)))

    def read(files, tables, split="train", source=""):
        for name, content in (dict.fromkeys(files, "") | tables).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        encoded = csv_dataset.find_split(tmp_path / source, split, log_coverage=True)
        return (encoded or image_folder.find_split(tmp_path / source, split)).open

    monkeypatch.setattr(image_folder, "build_encoded_split", list_labels)
    return read


def format_table(rows, **dialect):
    csv.writer(buffer := io.StringIO(), **dialect).writerows(rows)
    return buffer.getvalue()


def get_directory_labels(files):
    return {file: file.split("/")[-2] for file in files}


@pytest.mark.parametrize("header", [["file", "label"], ["file", "species"], []])
@pytest.mark.parametrize("labels", [["cat", "dog"] * 9, ["cat"] * 10 + ["dog"] * 8])
def test_partial_table_is_used_and_unlabeled_images_are_counted(
    read_labels, caplog, header, labels
):
    expected = dict(zip(BATCHES, labels, strict=False))
    table = format_table([header, *expected.items()])
    assert read_labels(BATCHES, {"labels.csv": table}) == expected
    assert "Unlabeled images: 2," in caplog.text


def test_images_of_another_table_are_not_counted_as_unlabeled(read_labels, caplog):
    tables = {"train.csv": format_table(ROWS[:4]), "test.csv": format_table(ROWS[4:])}
    tables = {name: "file,label,note\n" + text for name, text in tables.items()}
    assert len(read_labels([f"images/im{index}.png" for index in range(7)], tables)) == 4
    assert "Unlabeled images: 1, such as images/im6.png" in caplog.text


@pytest.mark.parametrize("seed", range(100))
def test_table_gives_every_row_or_an_error(read_labels, seed):
    random = np.random.default_rng(seed)
    indices = random.permutation(20)[: random.integers(2, 21)]
    expected = {
        BATCHES[index]: str(random.choice([*LABELS, "a, b", '5" pot'])) for index in indices
    }
    notes = ["", "x", "one, two; three", "two\nlines", 'a "word"', "tab\tand | bar"]
    has_paths, order = random.random() < 0.5, random.permutation(3)
    rows = [
        [file if has_paths else file.partition("/")[2], label, str(random.choice(notes))]
        for file, label in expected.items()
    ]
    stray_quote_count = random.choice([0, 0, 1, 2])
    for index, note in zip(
        random.permutation(len(rows)), ["<open", "close>"][:stray_quote_count], strict=False
    ):
        rows[index][2] = note
    text = format_table(
        [[row[column] for column in order] for row in [HEADER, *rows]],
        delimiter=str(random.choice(list(",;\t|"))),
        lineterminator=str(random.choice(["\r\n", "\n"])),
        quoting=int(random.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])),
    )
    text = text.replace("<", '"').replace(">", '"')
    text = text.replace("\n", "\r") if random.random() < 0.2 else text
    content = text.encode(random.choice(["utf-8", "utf-8-sig", "utf-16"]))
    try:
        actual = read_labels(BATCHES, {"labels.csv": content})
    except GcartError as error:
        assert stray_quote_count
        assert "line " in str(error)  # noqa: PT017
    else:
        assert actual == expected


VALID_TABLE = format_table([HEADER, *ROWS], lineterminator="\n")


EQUIVALENT_VARIANTS = {
    "long_cell": VALID_TABLE.replace("note\nim2", "x" * 200_000 + "\nim2"),
    "mixed_line_ends": VALID_TABLE.replace("\n", "\r\n", 3),
    "spaces_only_line": VALID_TABLE.replace("\nim2", "\n   \nim2"),
    "separator_rows": VALID_TABLE + ",,\n,,\n",
    "trailing_separator": VALID_TABLE.replace("\n", ",\n"),
    "space_after_separator": VALID_TABLE.replace(",", ", "),
    "comment_rows": "# Exported: 2024-01-02\n# Source: a lab\n" + VALID_TABLE,
    "two_row_header": "Details,,Values\n" + VALID_TABLE,
    "header_case": VALID_TABLE.replace("file,label", "FILE ,Label "),
    "repeated_header": VALID_TABLE.replace("im3", "file,label,note\nim3"),
    "decomposed_accent": VALID_TABLE.replace("é", "e\u0301", 1),
    "nul_in_cell": VALID_TABLE.replace("dog", "dog\0", 1),
    "newline_in_cell": VALID_TABLE.replace("note\nim2", '"two\nlines"\nim2'),
    "quote_inside_cell": VALID_TABLE.replace("note\nim2", '5" wide\nim2'),
    "legacy_bytes_in_unused_column": VALID_TABLE.encode().replace(b"note\nim2", b"\xe9\nim2"),
    "class_id_and_name": format_table(
        [
            ["file", "class_id", "class_name"],
            *([name, len(label) + ord(label[0]), label] for name, label, _ in ROWS),
        ]
    ),
}


INVALID_VARIANTS = {
    "stray_quote": (
        VALID_TABLE.replace("note\nim2", '"At the\nim2'),
        "line 3 has an unbalanced quote",
    ),
    "stray_quote_in_header": (VALID_TABLE.replace("note", '"note', 1), "line 1 has an unbalanced"),
    "two_stray_quotes": (
        VALID_TABLE.replace("note\nim2", '"At the\nim2').replace("note\nim4", 'wide 5"\nim4'),
        "line 3 encloses the row 'im2.png",
    ),
    "legacy_encoding": (VALID_TABLE.encode("cp1252"), "line 3 is not Unicode"),
    "label_case": (VALID_TABLE.replace("cat", "CAT", 1), "line 2 has 'CAT', but line 4"),
    "label_period": (VALID_TABLE.replace("cat", "cat.", 1), "line 2 has 'cat.', but line 4"),
    "label_full_width": (
        VALID_TABLE.replace("cat", "\uff43\uff41\uff54", 1),
        "but line 4 has 'cat'",
    ),
    "total_row": (VALID_TABLE + "Total,,6", "line 8: 'Total' names no image"),
    "units_row": (VALID_TABLE.replace("\n", "\n,,cm\n", 1), "line 2: '' names no image"),
    "code_fence": (f"```csv\n{VALID_TABLE}```", "line 9: '```' names no image"),
    "missing_first_image": (VALID_TABLE.replace("\n", "\nim99.png\n", 1), "line 2: 'im99.png'"),
    "other_extension": (VALID_TABLE.replace(".png", ".jpg"), "line 2: 'im0.jpg' names no image"),
    "other_directory": (
        VALID_TABLE.replace("im0", "batch_b/im0"),
        "'batch_b/im0.png' names no image",
    ),
    "empty_file": ("", "none of its columns names images"),
    "header_only": ("file,label\n", "none of its columns names images"),
    "no_label_column": ("file\nim0.png\nim1.png", "no column of labels"),
    "two_label_headers": (
        VALID_TABLE.replace("label,note", "class,category"),
        "ambiguous label column",
    ),
    "multi_label": (
        VALID_TABLE.replace("café au lait", "dog cat"),
        "multi-label data is not supported",
    ),
    "multi_hot": ("file,a,b\nim0.png,1,0\nim1.png,1,1\nim2.png,0,1", "line 3 .* multi-label"),
    "one_fraction": ("file,target\n" + "im0.png,1\n" * 9 + "im1.png,0.5", "holds measurements"),
    "unknown_splits": (
        VALID_TABLE.replace("note", "split", 1),
        "line 2 has the unknown split 'note'",
    ),
}


@pytest.mark.parametrize("variant", EQUIVALENT_VARIANTS)
def test_variant_gives_the_same_labels(read_labels, variant):
    actual = read_labels(BATCHES, {"labels.csv": EQUIVALENT_VARIANTS[variant]})
    assert actual == dict(zip(BATCHES, LABELS, strict=False))


@pytest.mark.parametrize("variant", INVALID_VARIANTS)
def test_invalid_variant_names_its_cause(read_labels, variant):
    content, message = INVALID_VARIANTS[variant]
    with pytest.raises(DatasetError, match=message):
        read_labels(BATCHES, {"labels.csv": content})


def test_labels_of_several_words_are_classes(read_labels):
    labels = ["tiger", "tiger shark", "tench, Tinca tinca", "T-shirt/top", "3+4", "4+3"]
    expected = dict(zip(BATCHES, labels, strict=False))
    assert (
        read_labels(BATCHES, {"a.csv": format_table([HEADER[:2], *expected.items()])}) == expected
    )


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("info.csv", [["file", "width"], *([file, 8 + int(file[4]) % 2] for file in CLASS_FILES)]),
        ("info.csv", [["file", "caption"], *([file, f"of {file[4]}"] for file in CLASS_FILES)]),
        ("labels.csv", [["file", "label"], *([file, file[:3]] for file in CLASS_FILES[2:6])]),
        ("labels.csv", [["file", "label"], *([file, ord(file[0])] for file in CLASS_FILES)]),
        ("labels.csv", [["class_id", "name"], [10, "cat"], [11, "dog"]]),
    ],
)
def test_table_that_adds_no_labels_leaves_the_class_directories(read_labels, name, rows):
    assert read_labels(CLASS_FILES, {name: format_table(rows)}) == get_directory_labels(CLASS_FILES)


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"info.csv": "file,site\n0.png,a\n1.png,b\n4.png,a"}, r"could be in \['site'\]"),
        ({"train.csv": "file,site\n0.png,a\n1.png,b\n4.png,a"}, r"could be in \['site'\]"),
        ({"fixes.csv": "file,label\n0.png,dog\n4.png,cat"}, "lists 2 of 8 images and contradicts"),
        ({"cat/labels.csv": "file,label\n0.png,a\n1.png,b"}, "its directory would be one class"),
        ({"split.csv": "file,split\n0.png,train\n4.png,test"}, "no column of labels"),
    ],
)
def test_table_that_conflicts_with_class_directories_is_an_error(read_labels, tables, message):
    with pytest.raises(DatasetError, match=message):
        read_labels(CLASS_FILES, tables)


def test_split_tables_select_images_from_class_directories(read_labels):
    expected = get_directory_labels(CLASS_FILES[::2])
    table = format_table([HEADER[:2], *expected.items()])
    assert read_labels(CLASS_FILES, {"train.csv": table}) == expected


def test_table_inside_a_wrapping_directory_is_found(read_labels):
    files = [f"data/train/{file}" for file in BATCHES]
    assert read_labels(files, {"data/train.csv": VALID_TABLE}) == dict(
        zip(files, LABELS, strict=False)
    )


def test_split_column_is_found_by_its_values(read_labels):
    table = "file,label,phase\nim0.png,cat,train\nim1.png,dog,train\nim2.png,dog,test"
    assert list(read_labels(BATCHES, {"labels.csv": table})) == BATCHES[:2]


@pytest.mark.parametrize(
    ("files", "table", "message"),
    [
        (["train/0.png", "train/1.png", "test/1.png"], "0.png,a\n1.png,b", "names 2 images"),
        (["train/0.png", "test/2.png", "more/1.png"], "0.png,a\n1.png,b", "in no split's"),
        (["train_a/0.png", "train_b/0.png", "test_a/1.png"], "0.png,a", "names 2 images"),
        (["x/0.png", "x/1.png"], "row,key,label\n0,1,a\n1,7,b", "ambiguous image column"),
        (["x/0.png", "x/1.png"], "7,c\n0,a\n1,b", "line 1: '7' names no image"),
    ],
)
def test_row_with_an_ambiguous_image_is_an_error(read_labels, files, table, message):
    with pytest.raises(DatasetError, match=message):
        read_labels(files, {"labels.csv": table})


@pytest.mark.parametrize(
    ("directories", "message"),
    [
        (["train_a/cat", "train_b/cat"], "ambiguous train split"),
        (["training/cat", "train_set/cat"], "ambiguous train split"),
        (["cat", "dog", "test"], "test could be a split or a class"),
        (["seg_train/cat", "seg_train/dog", "seg_pred"], "seg_train could be a split"),
        (["train", "test", "a", "b", "c"], "no class directories"),
    ],
)
def test_directory_that_could_be_a_split_is_not_a_class(read_labels, directories, message):
    with pytest.raises(DatasetError, match=message):
        read_labels([f"{directory}/0.png" for directory in directories], {})


@pytest.mark.parametrize("classes", [["bus", "car", "train"], ["invalid", "valid"]])
def test_classes_may_be_named_like_splits(read_labels, classes):
    files = [f"{name}/0.png" for name in classes]
    assert read_labels(files, {}) == get_directory_labels(files)


@pytest.mark.parametrize("output", ["enhanced", "cat/enhanced", "test"])
@pytest.mark.parametrize("has_table", [False, True])
def test_output_directory_is_skipped(read_labels, output, has_table):
    table = "file,label\n" + "".join(f"{index}.png,{'ab'[index % 2]}\n" for index in range(8))
    files = [*CLASS_FILES, f"{output}/0.png", f"{output}/{OUTPUT_MARKER_FILE}"]
    assert list(read_labels(files, {"labels.csv": table} if has_table else {})) == CLASS_FILES
