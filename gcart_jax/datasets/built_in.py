"""Loading the sources that `data.source` selects by name: `demo`, `cifar10` and `cifar100`."""

from functools import partial

from gcart_jax.config.schema import DataConfig
from gcart_jax.datasets.decoding import Resize
from gcart_jax.datasets.loading import decode_split
from gcart_jax.datasets.split import Split
from gcart_jax.errors import DatasetError


def load_built_in_split(config: DataConfig, name: str, resize: Resize | None) -> Split:
    """Generate or download the split `name` of a built-in source."""
    source = config.source
    if name == "validation":
        raise DatasetError(f"{source} has no validation split. Train with data.holdout instead.")
    if source == "demo":
        from gcart_jax.datasets import demo

        if config.size is None and resize is None:
            return demo.generate_split(name)
        return decode_split(config, source, name, lambda _: demo.generate_split(name), resize)
    from gcart_jax.datasets import tfds

    return decode_split(config, source, name, partial(tfds.download_split, source, name), resize)
