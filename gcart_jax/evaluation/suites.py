"""Looks up a suite of corruptions by name."""

from gcart_jax.config.registry import SUITES
from gcart_jax.evaluation.corruptions import PAPER_SUITE, Corruption

Suite = dict[str, Corruption]


def get_suite(name: str) -> Suite:
    """Return the built-in or registered suite `name`. Raise `GcartError` if there is none."""
    entries = SUITES.find(name)
    if name == "paper":
        return PAPER_SUITE
    if name == "camera":
        from gcart_jax.evaluation.camera_corruptions import CAMERA_SUITE

        return CAMERA_SUITE
    if name == "cifar10c_lighting":
        from gcart_jax.evaluation.cifar10c_lighting import CIFAR10C_LIGHTING_SUITE

        return CIFAR10C_LIGHTING_SUITE
    from gcart_jax.evaluation.plugin_corruptions import PluginCorruption

    return {corruption: PluginCorruption(*entry) for corruption, entry in entries.items()}
