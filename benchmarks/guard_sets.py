"""Build the validation and test sets for guard.

python -m benchmarks.guard_sets IMAGENET_SAMPLES OUT
"""

import argparse
import shutil
from pathlib import Path

from timm.data import ImageNetInfo


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("samples", type=Path, help="One photo of each class, named by WordNet id.")
    parser.add_argument("out", type=Path, help="The output directory, which must not exist.")
    arguments = parser.parse_args()
    for index, wordnet_id in enumerate(ImageNetInfo().label_names()):
        directory = arguments.out / ("validation", "test")[index % 2] / wordnet_id
        directory.mkdir(parents=True)
        shutil.copy(next(arguments.samples.glob(f"{wordnet_id}*")), directory)


if __name__ == "__main__":
    main()
