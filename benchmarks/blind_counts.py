"""Count the blind ratings of the sheets that `blind_sheets` drew.

python -m benchmarks.blind_counts key.txt ratings.csv

The rater sees only the sheets, judges each pair as the photo's owner would, and writes one row with
these columns. `pair` is its number. `preferred` is A, B, or same if neither is clearly better.
`badly_exposed` lists the versions that are too dark or too bright: A, B, AB or none.
"""

import argparse
import csv
from collections import Counter
from pathlib import Path


def count_ratings(key_path: Path, ratings_path: Path) -> Counter[tuple[bool, str]]:
    """Count the pairs by whether the input is badly exposed, and by the enhanced side's outcome."""
    enhanced_sides = dict(line.split()[:2] for line in key_path.read_text().splitlines())
    counts: Counter[tuple[bool, str]] = Counter()
    for row in csv.DictReader(ratings_path.read_text().splitlines()):
        enhanced_side = enhanced_sides[row["pair"]]
        input_side = "AB".replace(enhanced_side, "")
        outcome = {enhanced_side: "better", "same": "same", input_side: "worse"}[row["preferred"]]
        counts[input_side in row["badly_exposed"], outcome] += 1
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("key_path", type=Path)
    parser.add_argument("ratings_path", type=Path)
    counts = count_ratings(**vars(parser.parse_args()))
    for title, is_badly_exposed in (("Badly exposed", True), ("The others", False)):
        outcomes = ("better", "same", "worse")
        print(f"{title}:", *(f"{counts[is_badly_exposed, name]} {name}" for name in outcomes))


if __name__ == "__main__":
    main()
