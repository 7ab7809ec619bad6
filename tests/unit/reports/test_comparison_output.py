"""The output paths of `gcart compare`."""

import pytest

from gcart_jax.errors import OutputConflictError
from gcart_jax.reports.comparison import resolve_output_path
from gcart_jax.reports.document import render_html_page


@pytest.mark.parametrize("overwrite", [False, True])
def test_unrelated_html_file_is_never_replaced(tmp_path, overwrite):
    (tmp_path / "notes.html").write_text("notes")
    with pytest.raises(OutputConflictError, match=r"notes\.html exists"):
        resolve_output_path(tmp_path / "notes.json", overwrite)


def test_earlier_page_without_its_json_requires_overwrite(tmp_path):
    (tmp_path / "result.html").write_text(render_html_page([]))
    with pytest.raises(OutputConflictError, match="--overwrite"):
        resolve_output_path(tmp_path / "result.json", overwrite=False)
