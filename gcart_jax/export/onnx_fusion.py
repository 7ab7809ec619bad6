"""Fusion of chains of elementwise ONNX operators into one standard operator."""

import numpy as np
import onnx
from onnx.helper import make_node

_WHITE_LEVEL = 255


def fuse_operators(graph: onnx.GraphProto) -> None:
    """Fuse clipped affine functions, and conversions to uint8, in place.

    Args:
        graph: A graph without subgraphs, whose constants are initializers.
    """
    matcher = _Matcher(graph)
    scale = onnx.numpy_helper.from_array(np.array(1 / _WHITE_LEVEL, np.float32), "level_scale")
    graph.initializer.append(scale)
    replacements = []
    for node in graph.node:
        (output, *_) = node.output
        if values := matcher.match_quantization(output):
            replacements.append(make_node("QuantizeLinear", [values, scale.name], [output]))
        elif affine := matcher.match_clipped_affine(output):
            source, slope, offset = affine
            replacements.append(
                make_node("HardSigmoid", [source], [output], alpha=slope, beta=offset)
            )
        else:
            replacements.append(node)
    _replace_with_live_nodes(graph, replacements)


class _Matcher:
    """Each `match` method takes a value's name, and returns None unless it has that definition."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        self._producers = {name: node for node in graph.node for name in node.output}
        self._scalars = {
            tensor.name: float(onnx.numpy_helper.to_array(tensor))
            for tensor in graph.initializer
            if not tensor.dims and tensor.data_type == onnx.TensorProto.FLOAT
        }

    def match_quantization(self, name: str) -> str | None:
        """Return x of `uint8(round(clip(x, 0, 1) * 255))`."""
        rounded = self._match(name, "Cast")
        if not rounded or (
            onnx.helper.get_node_attr_value(self._producers[name], "to") != onnx.TensorProto.UINT8
        ):
            return None
        clipped = self._match(self._match(rounded, "Round"), "Mul", _WHITE_LEVEL)
        return self._match(clipped, "Clip", 0, 1)

    def match_clipped_affine(self, name: str) -> tuple[str, float, float] | None:
        """Return x, slope and offset of `clip(slope * x + offset, 0, 1)`, from several steps."""
        clipped = self._match(name, "Clip", 0, 1)
        source, slope, offset = clipped, 1.0, 0.0
        while source and (step := self._match_affine_step(source)):
            source, slope, offset = step[0], slope * step[1], slope * step[2] + offset
        return (source, slope, offset) if source and source != clipped else None

    def _match_affine_step(self, name: str) -> tuple[str, float, float] | None:
        node = self._producers.get(name)
        if node is None or len(node.input) != 2:
            return None
        left, right = node.input
        if right in self._scalars:
            constant = self._scalars[right]
            steps = {"Add": (1, constant), "Sub": (1, -constant), "Mul": (constant, 0)}
            steps |= {"Div": (1 / constant, 0)} if constant else {}
            return (left, *steps[node.op_type]) if node.op_type in steps else None
        if left in self._scalars:
            constant = self._scalars[left]
            steps = {"Add": (1, constant), "Sub": (-1, constant), "Mul": (constant, 0)}
            return (right, *steps[node.op_type]) if node.op_type in steps else None
        return None

    def _match(self, name: str | None, op_type: str, *constants: float) -> str | None:
        """Return x of `op_type(x, *constants)`."""
        node = self._producers.get(name)
        if node is None or node.op_type != op_type:
            return None
        source, *others = node.input
        return str(source) if tuple(map(self._scalars.get, others)) == constants else None


def _replace_with_live_nodes(graph: onnx.GraphProto, nodes: list[onnx.NodeProto]) -> None:
    """Give `graph` those of the sorted `nodes`, and the initializers, that its outputs need."""
    used_names = {value.name for value in graph.output}
    live_nodes = []
    for node in reversed(nodes):
        if not used_names.isdisjoint(node.output):
            live_nodes.append(node)
            used_names.update(node.input)
    constants = [tensor for tensor in graph.initializer if tensor.name in used_names]
    graph.CopyFrom(
        onnx.helper.make_graph(live_nodes[::-1], graph.name, graph.input, graph.output, constants)
    )
