"""Building and inspecting run directories."""

from gcart_jax.datasets.overlap import TrainingImages
from gcart_jax.runs.run import LabeledDataRecord
from gcart_jax.runs.run_directory import claim_run

DATA_RECORD = LabeledDataRecord(
    training_count=2,
    training_fingerprint="train",
    scoring_fingerprint="test",
    classes=["cat", "dog"],
    image_size=[8, 8],
    clips=False,
    subset_rule=2,
)


def write_untrained_run(directory, config, data=DATA_RECORD):
    """Claim and release `directory`, which leaves a run without checkpoints."""
    with claim_run(directory, config, data, TrainingImages(), "CPU") as run:
        return run


def read_all_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}
