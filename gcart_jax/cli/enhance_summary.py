"""What `gcart enhance` prints when it has finished."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from gcart_jax.enhancement.file_report import (
    UNCHANGED_ACTIONS,
    UNCHANGED_REFERENCE_REASON,
    FileResult,
)
from gcart_jax.errors import format_list

if TYPE_CHECKING:
    from gcart_jax.enhancement.file_plan import FilePlan


def print_summary(plan: "FilePlan", results: Sequence[FileResult], output: str) -> None:
    """Print what was saved in `output`, skipped and kept."""
    counts: Counter[str] = Counter(result.action for result in results)
    saved_actions = "enhanced", *UNCHANGED_ACTIONS
    saved_paths = [result.output for result in results if result.action in saved_actions]
    is_single = len(saved_paths) + counts["failed"] == 1
    if saved_paths and is_single:
        print(f"Saved {saved_paths[0]}")
    elif saved_paths:
        print(f"Saved {len(saved_paths):,} of the files in {output}")
    for action, outcome in (
        ("copied", "left unchanged"),
        ("converted", "converted, but not corrected"),
    ):
        if counts[action]:
            subject = "It was" if is_single else f"{counts[action]:,} of them"
            print(f"{subject} {outcome}.")
    if any(result.reason == UNCHANGED_REFERENCE_REASON for result in results):
        print(UNCHANGED_REFERENCE_REASON)
    if {*saved_paths} & {job.target for job in plan.jobs if job.copy_target}:
        print("HEIC cannot be written, so a changed HEIC photo's result is a JPEG.")
    if plan.skipped_files:
        names = format_list([str(file) for file in plan.skipped_files])
        print(f"Skipped {len(plan.skipped_files):,} of the files, as not photos or videos: {names}")
    if counts["kept"]:
        print(f"Kept {counts['kept']:,} in {output} from the same inputs and settings.")


def print_dry_run(results: Sequence[FileResult]) -> None:
    """Print what would be done with each file, and then the number of files for each action."""
    for result in results:
        stops = "" if result.stops is None else f"{result.stops:+.2f} stops"
        paths = f"{result.input} -> {result.output}" if result.output else result.input
        notes = [result.reason] if result.reason else []
        if result.lost:
            notes.append(f"Loses {format_list(result.lost)}.")
        line = "  ".join([f"{result.action:9}", f"{stops:>12}", str(paths), *notes])
        print(line.encode(errors="backslashreplace").decode())  # A file name may not be UTF-8.
    counts = Counter(result.action for result in results)
    totals = ", ".join(f"{count:,} {action}" for action, count in counts.most_common())
    print(f"Dry run: {totals}. No photo or clip was written.")
