"""The inputs of the training loop, for a classifier or an enhancer."""

from dataclasses import replace
from typing import NamedTuple

from gcart_jax.arrays import Variables, digest_pytree
from gcart_jax.config.schema import Config
from gcart_jax.datasets.overlap import TrainingImages
from gcart_jax.datasets.split import Split
from gcart_jax.runs.run import DataRecord, get_plugin_digests
from gcart_jax.training.loop import StreamingDataset
from gcart_jax.training.objective import Examples, Objective


class Task(NamedTuple):
    config: Config
    """The config to store, which includes a pretrained backbone's architecture."""
    objective: Objective
    examples: Examples | StreamingDataset
    sample: Examples
    """The batch on which the variables are initialized."""
    start: Variables
    """The pretrained or transferred variables."""
    data: DataRecord
    training_images: TrainingImages
    holdout: Split | None = None
    """A classifier's held-out images, which are scored after each epoch."""

    def add_digests(self) -> "Task":
        """Return a copy whose `data` has the digests of `start` and of the plug-ins."""
        weights_digest = digest_pytree(self.start)[:16] if self.start else ""
        code_digests = self.data.code_digests | get_plugin_digests(self.config)
        data = replace(self.data, starting_fingerprint=weights_digest, code_digests=code_digests)
        return self._replace(data=data)
