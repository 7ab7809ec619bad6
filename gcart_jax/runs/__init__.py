"""Run directories: their record, checkpoints, metrics and results, and loading models by name."""
