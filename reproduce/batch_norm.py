"""Record the built-in runs' accuracy with and without --adapt_batch_norm, in results/batch_norm."""

import argparse
import json
import tempfile
from pathlib import Path
from typing import Any

from gcart_jax.cli.main import main as run_gcart
from gcart_jax.config.loading import list_built_in_runs
from gcart_jax.config.schema import DataConfig
from gcart_jax.datasets.sources import load_scoring_split
from gcart_jax.reports import paper
from gcart_jax.reports.accuracy import compute_column_means
from gcart_jax.reports.document import Table
from gcart_jax.runtime.atomic_write import write_json
from reproduce.records import RESULTS_ROOT
from reproduce.tables import PAPER_COLUMNS

RESULTS_DIRECTORY = RESULTS_ROOT / "batch_norm"
_FLAGS_BY_STATISTICS = {"stored": [], "adapted": ["--adapt_batch_norm"]}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m reproduce.batch_norm", description=__doc__)
    parser.add_argument("--data.source", default=DataConfig.source, help="A copy of CIFAR-10.")
    parser.add_argument("--data.test_limit", type=int, default=2000, help="Default: 2000.")
    arguments = vars(parser.parse_args())
    config = DataConfig(arguments["data.source"])
    if config != DataConfig() and (
        load_scoring_split(config).fingerprint != paper.CIFAR_10_FINGERPRINTS[1]
    ):
        parser.error(f"{config.source} is not CIFAR-10.")
    data_flags = [f"--{key}={value}" for key, value in arguments.items()]
    for name, run in list_built_in_runs().items():
        for statistics, flags in _FLAGS_BY_STATISTICS.items():
            with tempfile.TemporaryDirectory() as directory:
                path = Path(directory, "result.json")
                if status := run_gcart(
                    ["eval", f"--run={run}", f"--out={path}", *data_flags, *flags]
                ):
                    raise SystemExit(status)
                result = json.loads(path.read_bytes())
            result["data"]["source"] = DataConfig.source  # It may be a local path.
            write_json(RESULTS_DIRECTORY / f"{name}-{statistics}.json", result)


def build_batch_norm_table() -> Table:
    """Build two rows for each built-in run, from the recorded results."""
    rows = []
    for name in list_built_in_runs():
        for statistics in _FLAGS_BY_STATISTICS:
            result: Any = json.loads((RESULTS_DIRECTORY / f"{name}-{statistics}.json").read_bytes())
            means = compute_column_means(result)
            cells = (f"{means[column.lower()]:.2f}" for column in PAPER_COLUMNS)
            rows.append([name, statistics, f"{result['count']:,}", *cells])
    return Table(["Run", "Statistics", "Images", *PAPER_COLUMNS], rows)


if __name__ == "__main__":
    main()
