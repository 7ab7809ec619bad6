"""Which files a report may replace or delete."""

import pytest

from gcart_jax.errors import OutputConflictError
from gcart_jax.reports.output_directory import write_report_files


@pytest.fixture
def edited_report(tmp_path):
    write_report_files(tmp_path, {"report.md": b"first", "a.csv": b"1", "b.csv": b"2"})
    (tmp_path / "a.csv").write_text("edited")
    return tmp_path


def test_conflict_with_an_edited_file_writes_nothing(edited_report):
    with pytest.raises(OutputConflictError, match=r"a\.csv"):
        write_report_files(edited_report, {"report.md": b"second", "a.csv": b"3"})
    assert (edited_report / "report.md").read_text() == "first"


def test_stale_files_are_deleted_unless_edited(edited_report):
    write_report_files(edited_report, {"report.md": b"second"})
    actual = {path.name: path.read_text() for path in edited_report.glob("[!.]*")}
    assert actual == {"report.md": "second", "a.csv": "edited"}
