"""Cleanup of the temporary files that a killed process leaves behind."""

from gcart_jax.runtime.atomic_write import _TEMP_FILE_PREFIX, write_text


def test_write_removes_only_the_temporary_files_of_dead_local_processes(tmp_path):
    dead_process_file = f"{_TEMP_FILE_PREFIX}{2**22 + 1}-1.tmp"  # Above Linux's maximum process ID.
    other_files = {f"{_TEMP_FILE_PREFIX}1-1.tmp", ".gcart-another-host-9-9.tmp"}
    for name in (dead_process_file, *other_files):
        (tmp_path / name).touch()
    write_text(tmp_path / "a", "")
    assert {path.name for path in tmp_path.iterdir()} == {"a", *other_files}
