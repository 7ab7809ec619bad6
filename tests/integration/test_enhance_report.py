"""`--dry_run` and `--report` describe what is done with each file."""

import csv
import os
import tempfile
from pathlib import Path

import numpy as np
import pytest

import gcart_jax
from gcart_jax.enhancement.file_report import FileResult, write_report
from gcart_jax.errors import ConfigError, GcartError, OutputConflictError
from tests.helpers.clips import encode_rgb_clip
from tests.helpers.photos import (
    convert_to_uint8,
    make_dark_photo,
    make_scene,
    open_image,
    save_heic,
    save_image,
)


def read_report(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def source(tmp_path):
    """A directory whose files are enhanced, copied, skipped, failed, and enhanced with losses."""
    directory = tmp_path / "in"
    save_image(make_dark_photo(), directory / "a.jpg")
    save_image(convert_to_uint8(make_scene()), directory / "b.png")
    (directory / "c.txt").write_text("notes")
    (directory / "d.jpg").write_text("not an image")
    save_heic(make_dark_photo(), directory / "e.heic", other_images=[make_dark_photo(seed=1)])
    encode_rgb_clip(directory / "f.webm", [make_dark_photo()] * 2, "yuva420p")
    return directory


def test_dry_run_predicts_the_report_and_writes_nothing(source, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    paths = set(tmp_path.rglob("*"))
    results = gcart_jax.enhance_files(source, tmp_path / "out", dry_run=True)
    assert set(tmp_path.rglob("*")) == paths
    actions = [result.action for result in results]
    assert actions == ["enhanced", "copied", "skipped", "failed", "enhanced", "enhanced"]
    assert [bool(result.lost) for result in results] == [False] * 4 + [True] * 2
    assert [bool(result.reason) for result in results] == [
        action != "enhanced" for action in actions
    ]
    assert results[4].output == tmp_path / "out" / "e.jpg"
    assert results[5].stops == pytest.approx(results[0].stops, abs=0.5)
    write_report(tmp_path / "expected.csv", results)
    with pytest.raises(GcartError, match=r"d\.jpg"):
        gcart_jax.enhance_files(source, tmp_path / "out", report=tmp_path / "actual.csv")
    assert read_report(tmp_path / "actual.csv") == read_report(tmp_path / "expected.csv")

    repeated = gcart_jax.enhance_files(source, tmp_path / "out", dry_run=True)
    for before, after in zip(results, repeated, strict=True):
        assert after.action == ("kept" if before.output else before.action)
        assert (after.output, after.stops, after.lost) == (before.output, before.stops, before.lost)


def test_dry_run_command_prints_each_file_and_writes_only_the_report(run_cli, source, tmp_path):
    (source / "d.jpg").unlink()
    report = tmp_path / "report.csv"
    lines = run_cli("enhance", source, tmp_path / "out", "--dry_run", "--report", report)
    assert set(tmp_path.iterdir()) == {source, report}
    rows = read_report(report)
    assert list(rows[0]) == ["input", "output", "action", "stops", "lost", "reason"]
    assert len(rows) == 5
    for row, line in zip(rows, lines.splitlines(), strict=False):
        assert all(row[column] in line for column in row)


@pytest.mark.parametrize("exposure", [-2, 1])
def test_stops_agree_with_the_exposure_argument(tmp_path, exposure):
    pixels = convert_to_uint8(0.4 * make_scene())
    alpha = np.full((48, 64, 1), 255, np.uint8)
    alpha[:, :32] = 0  # These pixels are unchanged, and must not count.
    source = save_image(np.dstack([pixels, alpha]), tmp_path / "a.png")
    (result,) = gcart_jax.enhance_files(
        source, tmp_path / "b.png", "gamma_2.2", 0, exposure=exposure
    )
    assert result.stops == pytest.approx(exposure, abs=0.03)


def test_file_names_stay_text(tmp_path):
    names = [
        "=1+1.jpg",
        "@SUM(1).jpg",
        "-1.jpg",
        'a,"b"\r=1.jpg',
        "é.jpg",
        os.fsdecode(b"\xff.jpg"),
    ]
    results = [FileResult(Path(name), Path(name), "enhanced", -1.5) for name in names]
    write_report(tmp_path / "a.csv", results)
    assert (tmp_path / "a.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    rows = read_report(tmp_path / "a.csv")
    expected = [f"'{name}" for name in names[:3]] + names[3:5] + ["\\udcff.jpg"]
    assert [row["input"] for row in rows] == [row["output"] for row in rows] == expected
    assert {row["stops"] for row in rows} == {"-1.5"}


@pytest.mark.parametrize(
    ("name", "error_type", "message"),
    [
        ("existing.csv", OutputConflictError, "--overwrite"),
        ("link.csv", OutputConflictError, "is an input"),
        ("out.csv", OutputConflictError, "both OUTPUT and the report"),
        ("in/a.png", ConfigError, r"a \.csv file"),
        ("existing.csv/a.csv", ConfigError, "not a writable directory"),
    ],
)
def test_invalid_report_path_is_rejected_before_any_output(tmp_path, name, error_type, message):
    photo = save_image(make_dark_photo(), tmp_path / "in" / "a.png")
    (tmp_path / "link.csv").symlink_to(photo)
    (tmp_path / "existing.csv").write_text("earlier")
    overwrite = name != "existing.csv"
    with pytest.raises(error_type, match=message):
        gcart_jax.enhance_files(
            photo.parent, tmp_path / "out.csv", overwrite=overwrite, report=tmp_path / name
        )
    assert not (tmp_path / "out.csv").exists()


def test_overwrite_replaces_the_report(tmp_path):
    photo = save_image(make_dark_photo(), tmp_path / "a.png")
    report = tmp_path / "report.csv"
    report.write_text("earlier")
    gcart_jax.enhance_files(photo, tmp_path / "b.png", overwrite=True, report=report)
    assert [row["action"] for row in read_report(report)] == ["enhanced"]


def test_earlier_report_is_replaced_without_overwrite(tmp_path):
    photo = save_image(make_dark_photo(), tmp_path / "in" / "a.png")
    report = tmp_path / "report.csv"
    for dry_run, expected in (True, "enhanced"), (False, "enhanced"), (False, "kept"):
        gcart_jax.enhance_files(
            photo.parent, tmp_path / "out", "gamma_2.2", dry_run=dry_run, report=report
        )
        assert [row["action"] for row in read_report(report)] == [expected]


def test_report_with_an_added_column_is_not_replaced(tmp_path):
    photo = save_image(make_dark_photo(), tmp_path / "a.png")
    report = tmp_path / "report.csv"
    report.write_text("input,output,action,stops,lost,reason,notes\n")
    with pytest.raises(OutputConflictError, match="is not a report"):
        gcart_jax.enhance_files(photo, tmp_path / "b.png", report=report)


def test_invisible_change_is_not_applied(run_cli, tmp_path):
    pixels = convert_to_uint8(make_scene())
    source = save_image(pixels, tmp_path / "a.png")
    assert (gcart_jax.enhance(pixels, "gamma_2.2", 0.02) != pixels).any()
    report = tmp_path / "report.csv"
    flags = "--method", "gamma_2.2", "--strength", 0.02, "--report", report
    assert "left unchanged" in run_cli("enhance", source, tmp_path / "b.png", *flags)
    assert (tmp_path / "b.png").read_bytes() == source.read_bytes()

    output = run_cli("enhance", source, tmp_path / "b.bmp", *flags)
    assert f"Saved {tmp_path / 'b.bmp'}\nIt was converted, but not corrected." in output
    assert [row["action"] for row in read_report(report)] == ["converted"]
    assert np.array_equal(open_image(tmp_path / "b.bmp"), pixels)
