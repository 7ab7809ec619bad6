"""The names of the files in a run directory. docs/training.md describes their contents."""

FORMAT_VERSION = 2
RECORD_FILE = "run.json"
CONFIG_FILE = "config.yaml"
"""A copy for users to edit and reuse. Opening a run never reads it."""
METRICS_FILE = "metrics.jsonl"
TRAINING_IMAGES_FILE = "training-images.npz"
CHECKPOINTS_DIRECTORY = "checkpoints"
RESULTS_DIRECTORY = "evaluations"
PREDICTIONS_DIRECTORY = "predictions"
