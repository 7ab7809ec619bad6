"""Record the built-in enhancers' scores on LOL under results/enhancers."""

import argparse
import json
from pathlib import Path

from gcart_jax.cli.main import main as run_gcart
from gcart_jax.runtime.atomic_write import write_json
from reproduce.records import RESULTS_ROOT

METHODS = ("baseline", "gamma_2.2", "he", "sci", "zero_dce", "cone", "lantern", "gcart_photo")
SPLITS = ("test", "validation")


def get_record_path(method: str, split: str) -> Path:
    return RESULTS_ROOT / "enhancers" / f"{method}-{split}.json"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m reproduce.enhancers", description=__doc__)
    for split in SPLITS:
        parser.add_argument(f"--{split}", type=Path, required=True, help=f"LOL's {split} pairs.")
    for split, source in vars(parser.parse_args()).items():
        for method in METHODS:
            path = get_record_path(method, split)
            flags = [f"--method={method}", f"--data.source={source}", f"--out={path}"]
            if status := run_gcart(["eval", *flags, "--overwrite"]):
                raise SystemExit(status)
            result = json.loads(path.read_bytes())
            result["data"]["source"] = source.name
            del result["photos"]
            write_json(path, result)


if __name__ == "__main__":
    main()
