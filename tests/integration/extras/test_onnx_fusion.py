"""Operator fusion, against the unfused graph in ONNX Runtime."""

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose

from gcart_jax.compare.adapters.onnx_models import create_session
from gcart_jax.export.onnx_fusion import fuse_operators

CONSTANTS = "float zero = {0}, float one = {1}, float two = {2}, float white = {255}"
SCALE_AND_ROUND = "a = Clip (x, zero, one) b = Mul (a, white) c = Round (b)"


@pytest.mark.parametrize(
    ("body", "output_type", "expected_operators"),
    [
        (
            "a = Sub (x, one) b = Div (a, two) c = Sub (one, b) y = Clip (c, zero, one)",
            "float",
            ["HardSigmoid"],
        ),
        (
            "a = Mul (two, x) b = Add (a, one) c = Clip (b, zero, one) y = Mul (c, a)",
            "float",
            ["Mul", "HardSigmoid", "Mul"],
        ),
        ("a = Div (two, x) y = Clip (a, zero, one)", "float", ["Div", "Clip"]),
        ("a = Add (x, one) y = Clip (a, zero, two)", "float", ["Add", "Clip"]),
        (f"{SCALE_AND_ROUND} y = Cast <to = 2> (c)", "uint8", ["QuantizeLinear"]),
        (f"{SCALE_AND_ROUND} y = Cast <to = 6> (c)", "int32", ["Clip", "Mul", "Round", "Cast"]),
    ],
    ids=["affine", "shared_step", "reciprocal", "other_bounds", "uint8", "int32"],
)
def test_fusion_preserves_the_function(body, output_type, expected_operators):
    model = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["": 21]>'
        f"graph (float[N] x) => ({output_type}[N] y) <{CONSTANTS}> {{ {body} }}"
    )
    feeds = {"x": np.random.default_rng(0).uniform(-2, 4, 500).astype(np.float32)}
    (expected,) = create_session(model.SerializeToString()).run(None, feeds)
    fuse_operators(model.graph)
    (actual,) = create_session(model.SerializeToString()).run(None, feeds)
    assert [node.op_type for node in model.graph.node] == expected_operators
    assert_allclose(actual, expected, atol=1e-6)
