"""Transformations of ONNX graphs: simplifying, joining and upgrading them."""

import tempfile
from collections.abc import Iterator
from itertools import count
from pathlib import Path

import onnx
import onnxruntime

from gcart_jax.compare.adapters.onnx_metadata import GRAPH_NAME


def get_opset(model: onnx.ModelProto) -> int:
    """Return the version of the standard operator set that `model` imports."""
    return max(entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx"))


def upgrade_opset(model: onnx.ModelProto, min_opset: int) -> onnx.ModelProto:
    """Return `model`, or a copy converted to `min_opset` if its own opset is older."""
    if get_opset(model) >= min_opset:
        return model
    converted = onnx.version_converter.convert_version(model, min_opset)
    _copy_metadata(model, converted)
    return converted


def join_models(
    frontend: onnx.ModelProto, model: onnx.ModelProto, input_name: str
) -> onnx.ModelProto:
    """Feed the output of `frontend` to the input `input_name` of `model`.

    The model keeps its other inputs, its outputs and its metadata. The new input is `images`.
    """
    names = {name for graph in walk_graphs(model.graph) for name in _list_value_names(graph)}
    prefixes = (f"gcart{index or ''}/" for index in count())
    prefix = next(
        candidate for candidate in prefixes if not any(name.startswith(candidate) for name in names)
    )
    frontend = onnx.compose.add_prefix(frontend, prefix)
    rename_value(frontend.graph, f"{prefix}images", "images")
    rename_value(model.graph, "images", f"{prefix}model_images")
    input_name = f"{prefix}model_images" if input_name == "images" else input_name
    frontend.ir_version = model.ir_version = max(frontend.ir_version, model.ir_version)
    del frontend.metadata_props[:], frontend.opset_import[:]
    frontend.opset_import.extend(model.opset_import)
    connections = [(frontend.graph.output[0].name, input_name)]
    joined = onnx.compose.merge_models(frontend, model, connections, name=GRAPH_NAME)
    _copy_metadata(model, joined)
    return joined


def _copy_metadata(source: onnx.ModelProto, target: onnx.ModelProto) -> None:
    """Replace the model-level metadata of `target` with that of `source`."""
    onnx.helper.set_model_props(target, {entry.key: entry.value for entry in source.metadata_props})
    for field in ("producer_name", "producer_version", "domain", "model_version", "doc_string"):
        setattr(target, field, getattr(source, field))
    target.graph.doc_string = source.graph.doc_string


def strip_stack_traces(model: onnx.ModelProto) -> None:
    """Delete the debugging annotations, in which exporters record the paths of source files."""
    for root in (model.graph, *model.functions):
        for graph in walk_graphs(root):
            for node in graph.node:
                node.ClearField("doc_string")
                node.ClearField("metadata_props")


def walk_graphs(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    """Yield a graph and, recursively, the bodies of its control-flow nodes."""
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from walk_graphs(attribute.g)


def _list_value_names(graph: onnx.GraphProto) -> list[str]:
    declared = [value.name for value in (*graph.input, *graph.initializer)]
    return declared + [name for node in graph.node for name in node.output]


def rename_value(root: onnx.GraphProto, old_name: str, new_name: str) -> None:
    """Rename a value everywhere in the graph `root` and in its subgraphs."""
    for graph in walk_graphs(root):
        for value in (*graph.input, *graph.output, *graph.value_info, *graph.initializer):
            value.name = new_name if value.name == old_name else value.name
        for node in graph.node:
            for names in (node.input, node.output):
                names[:] = [new_name if name == old_name else name for name in names]


def inline_graph(graph: onnx.GraphProto, placeholder_type: str, callee: onnx.GraphProto) -> None:
    """Replace the node of type `placeholder_type` in `graph` with the nodes of `callee`."""
    index = [node.op_type for node in graph.node].index(placeholder_type)
    placeholder = graph.node.pop(index)
    callee = onnx.compose.add_prefix_graph(callee, f"{placeholder_type}/")
    names = (*placeholder.input, *placeholder.output)
    for value, name in zip((*callee.input, *callee.output), names, strict=True):
        rename_value(callee, value.name, name)
    for offset, node in enumerate(callee.node):
        graph.node.insert(index + offset, node)
    graph.initializer.extend(callee.initializer)


def replace_graph(model: onnx.ModelProto, graph: onnx.GraphProto) -> onnx.ModelProto:
    """Return `model` with `graph` instead, whose input and output get the type of its input."""
    graph.name = model.graph.name
    for value in (*graph.input, *graph.output):
        value.type.CopyFrom(model.graph.input[0].type)
    return onnx.helper.make_model(
        graph, opset_imports=model.opset_import, ir_version=model.ir_version
    )


def simplify_model(model: onnx.ModelProto) -> onnx.ModelProto:
    """Fold constants and eliminate common subexpressions in place, with only standard operators."""
    _deduplicate_dimension_reads(model.graph)
    # The converter moves transposes past residual sums, which leaves stale shape annotations.
    del model.graph.value_info[:]
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.log_severity_level = 4
    with tempfile.TemporaryDirectory() as directory:
        options.optimized_model_filepath = str(Path(directory, "model.onnx"))
        onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
        model.graph.CopyFrom(onnx.load(options.optimized_model_filepath).graph)
    used_names = {name for node in model.graph.node for name in node.input}
    for node in list(model.graph.node):
        if node.op_type == "Shape" and node.output[0] not in used_names:
            model.graph.node.remove(node)
    del model.graph.value_info[:]
    return model


def _deduplicate_dimension_reads(graph: onnx.GraphProto) -> None:
    """Reuse the first read of each symbolic dimension, which the converter reads for each array."""
    annotated_values = (*graph.input, *graph.value_info)
    shapes = {value.name: value.type.tensor_type.shape.dim for value in annotated_values}
    constants = {tensor.name: tensor for tensor in graph.initializer}
    shapes_by_output = {
        node.output[0]: shapes.get(node.input[0])
        for node in graph.node
        if node.op_type == "Shape" and not node.attribute
    }
    first_reads: dict[tuple[str, int], str] = {}
    for node in graph.node:
        shape = shapes_by_output.get(node.input[0]) if node.op_type == "Gather" else None
        if not shape or node.input[1] not in constants:
            continue
        axis = onnx.numpy_helper.to_array(constants[node.input[1]])
        dimension = shape[axis.item()].dim_param if axis.size == 1 else ""
        if dimension:
            (name,) = node.output
            first_read = first_reads.setdefault((dimension, axis.ndim), name)
            if first_read != name:
                node.CopyFrom(onnx.helper.make_node("Identity", [first_read], [name]))
