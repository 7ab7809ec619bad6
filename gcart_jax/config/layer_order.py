"""The merge order of several config files, in which a recipe overrides a method."""

from collections.abc import Iterable

from gcart_jax.config.layers import OPTIMIZER_KEY, PRETRAINED_KEY, Layer
from gcart_jax.config.schema import is_in_section
from gcart_jax.errors import ConfigError


def sort_layers(layers: Iterable[Layer]) -> list[Layer]:
    """Sort config files so that a recipe overrides an adjacent method in either order.

    Args:
        layers: The files in command-line order. Two files that are not built-in keep their order.

    Returns:
        The layers in merge order, without what a later built-in config replaces.

    Raises:
        ConfigError: If a built-in recipe would replace a built-in pretrained backbone.
    """
    ordered: list[Layer] = []
    for layer in layers:
        if layer.is_built_in and layer.is_method:  # It replaces the task and the data too.
            ordered = [other for other in ordered if not (other.is_built_in and other.is_method)]
        if layer.is_built_in and layer.is_recipe:
            ordered = [_drop_replaced_keys(other, layer) for other in ordered]
        index = len(ordered)
        while (
            index
            and layer.is_method
            and ordered[index - 1].is_recipe
            and (layer.is_built_in or ordered[index - 1].is_built_in)
        ):
            index -= 1
        ordered.insert(index, layer)
    return ordered


def _drop_replaced_keys(earlier: Layer, recipe: Layer) -> Layer:
    """Drop an earlier built-in recipe's backbone and train keys if `recipe` changes optimizer."""
    if not earlier.is_built_in:
        return earlier
    if PRETRAINED_KEY in earlier.values and recipe.values.get("backbone.kind") == "fastnet":
        raise ConfigError(
            "pretrained is a ResNet, so it cannot be combined with the fastnet recipe after it."
        )
    changes_optimizer = earlier.values.get(OPTIMIZER_KEY) != recipe.values.get(OPTIMIZER_KEY)
    if not (changes_optimizer and earlier.is_recipe and "train.epochs" in recipe.values):
        return earlier
    return earlier.drop_keys(
        [key for key in earlier.values if is_in_section(key, "backbone", "train")]
    )
