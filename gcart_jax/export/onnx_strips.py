"""An ONNX graph that fits a `SampledCorrection` once, and applies it to cache-sized strips.

ONNX Runtime makes one pass over memory for each operator, so its speed on a large image is that of
the memory. The planes of a strip of rows stay in the CPU's cache.
"""

from collections.abc import Callable, Mapping
from string import Template
from typing import cast

import jax
import jax.numpy as jnp
import onnx

from gcart_jax.arrays import Variables
from gcart_jax.export.onnx_fusion import fuse_operators
from gcart_jax.export.onnx_graphs import inline_graph, replace_graph, walk_graphs
from gcart_jax.frontends.base import CurveParams
from gcart_jax.frontends.sampled_correction import (
    TILE_ALIGNMENT,
    SampledCorrection,
    compute_size_and_coordinates,
)
from gcart_jax.runtime.dispatch import use_reference_implementations

Converter = Callable[
    [Callable[..., object], Mapping[str, jax.ShapeDtypeStruct], list[str]], onnx.ModelProto
]
"""Converts a function, given its inputs by name and the names of its outputs."""

STRIP_PIXELS = 400_000  # A plane of 1.6 MB fits the cache, and is worth splitting between threads.
_MIN_STRIP_HEIGHT = 64  # A lower strip would be mostly halo.

# All strips have one height, since a loop's outputs must have one shape.
_TEMPLATE = Template("""
map_strips (images) => (enhanced) {
    zero = Constant <value_ints = [0]> ()
    one = Constant <value_ints = [1]> ()
    halo = Constant <value_ints = [$halo]> ()
    both_halos = Add (halo, halo)
    alignment = Constant <value_ints = [$alignment]> ()
    max_padding = Sub (alignment, one)
    shape = Shape (images)
    batch_size, height, width, channel_count = Split <num_outputs = 4> (shape)

    strip_pixels = Constant <value_ints = [$strip_pixels]> ()
    min_height = Constant <value_ints = [$min_height]> ()
    row_pixels = Mul (batch_size, width)
    cached_height = Div (strip_pixels, row_pixels)
    max_height = Max (cached_height, min_height)
    last_row = Sub (height, one)
    last_strip = Div (last_row, max_height)
    strip_count = Add (last_strip, one)
    last_strip_row = Div (last_row, strip_count)
    last_row_block = Div (last_strip_row, alignment)
    row_block_count = Add (last_row_block, one)
    strip_height = Mul (row_block_count, alignment)
    padded_height = Mul (strip_count, strip_height)
    widened = Add (width, max_padding)
    column_block_count = Div (widened, alignment)
    padded_width = Mul (column_block_count, alignment)

    extra_rows = Sub (padded_height, height)
    bottom = Add (extra_rows, halo)
    extra_columns = Sub (padded_width, width)
    right = Add (extra_columns, halo)
    row_padding = Concat <axis = 0> (halo, bottom)
    column_padding = Concat <axis = 0> (halo, right)
    padding = Concat <axis = 0> (zero, halo, halo, zero, zero, bottom, right, zero)
    y, x, $params = Fit (images)
    padded_images = Pad (images, padding)
    padded_y = Pad (y, row_padding)
    padded_x = Pad (x, column_padding)
    row_blocks = ConstantOfShape (row_block_count)
    column_blocks = ConstantOfShape (column_block_count)

    trip_count = Squeeze (strip_count)
    height_with_halo = Add (strip_height, both_halos)
    strips = Loop (trip_count, "") <body = body (int64 strip_index, bool strip_condition) => (
        bool next_strip_condition, enhanced_strip
    ) {
        next_strip_condition = Identity (strip_condition)
        start = Mul (strip_index, strip_height)
        end = Add (start, height_with_halo)
        strip = Slice (padded_images, start, end, one)
        strip_y = Slice (padded_y, start, end, zero)
        enhanced_strip = Correct (row_blocks, column_blocks, strip, strip_y, padded_x, $params)
    }>
    strips_by_image = Transpose <perm = [1, 0, 2, 3, 4]> (strips)
    padded_shape = Concat <axis = 0> (batch_size, padded_height, padded_width, channel_count)
    padded_output = Reshape (strips_by_image, padded_shape)
    origin = Constant <value_ints = [0, 0, 0, 0]> ()
    enhanced = Slice (padded_output, origin, shape)
}
""")


def convert_in_strips(
    frontend: SampledCorrection, variables: Variables, dtype: str, convert: Converter
) -> onnx.ModelProto:
    """Return a model from `images` to `enhanced`, of any batch size, height and width.

    Args:
        frontend: The front-end.
        variables: Its Flax variables, as host arrays.
        dtype: The dtype of the input and the output.
        convert: Converts the two steps from JAX.

    Returns:
        A model that computes `frontend.enhance_pixels`.
    """
    halo = frontend.halo

    def fit(pixels: jax.Array) -> tuple[tuple[jax.Array, jax.Array], CurveParams]:
        size, coordinates = compute_size_and_coordinates(pixels)
        samples = [
            (sample, jnp.ones(sample.shape[:3]))
            for sample, _ in frontend.gather_samples(pixels, None, size)
        ]
        params = frontend.apply(variables, samples, method="fit_pixels")
        return coordinates, cast(CurveParams, params)

    smallest_batch = jax.ShapeDtypeStruct(jax.export.symbolic_shape("batch, 1, 1, 3"), dtype)
    with use_reference_implementations():
        _, params = jax.eval_shape(fit, smallest_batch)
    param_specs, param_structure = jax.tree.flatten(params)
    param_names = [f"param_{index}" for index in range(len(param_specs))]

    def correct(*inputs: jax.Array) -> object:
        _, _, pixels, y, x, *param_values = inputs
        # Coordinates are positive within the image, and 0 on the padding.
        row_mask = jnp.broadcast_to(jnp.sign(y)[None, :, None], (*pixels.shape[:2], 1))
        valid_mask = row_mask * jnp.sign(x)[None, None]
        coordinates = (y[halo:-halo], x[halo:-halo]) if halo else (y, x)
        fitted = jax.tree.unflatten(param_structure, param_values)
        return frontend.apply({}, fitted, pixels, valid_mask, coordinates, method="correct_pixels")

    height, width = (f"{TILE_ALIGNMENT}*{axis}_blocks+{2 * halo}" for axis in ("row", "column"))
    strip_inputs = {
        # The converter reads a symbolic dimension only from an axis of exactly that length.
        "row_blocks": jax.ShapeDtypeStruct(("row_blocks",), "float32"),
        "column_blocks": jax.ShapeDtypeStruct(("column_blocks",), "float32"),
        "strip": jax.ShapeDtypeStruct(("batch", height, width, 3), dtype),
        "y": jax.ShapeDtypeStruct((height,), "float32"),
        "x": jax.ShapeDtypeStruct((width,), "float32"),
    }
    for name, spec in zip(param_names, param_specs, strict=True):
        shape = [length if isinstance(length, int) else str(length) for length in spec.shape]
        strip_inputs[name] = jax.ShapeDtypeStruct(shape, spec.dtype)
    images = {"images": jax.ShapeDtypeStruct(("batch", "height", "width", 3), dtype)}
    fit_model = convert(fit, images, ["y", "x", *param_names])
    correct_model = convert(correct, strip_inputs, ["enhanced"])
    fuse_operators(correct_model.graph)

    text = _TEMPLATE.substitute(
        halo=halo,
        alignment=TILE_ALIGNMENT,
        strip_pixels=STRIP_PIXELS,
        min_height=_MIN_STRIP_HEIGHT,
        params=", ".join(param_names),
    )
    graph, body = walk_graphs(onnx.parser.parse_graph(text))
    body.output[1].type.tensor_type.elem_type = fit_model.graph.input[0].type.tensor_type.elem_type
    inline_graph(body, "Correct", correct_model.graph)
    inline_graph(graph, "Fit", fit_model.graph)
    return replace_graph(fit_model, graph)
