"""MobileIE's ONNX file, which is a baseline for quality and for speed."""

from pathlib import Path

import onnx


def load_mobileie_model(path: Path) -> bytes:
    """Return the serialized model with a dynamic height and width, in place of LOL's fixed size."""
    model = onnx.load(path)
    for tensor in (*model.graph.input, *model.graph.output):
        for axis, name in zip(tensor.type.tensor_type.shape.dim[2:], "hw", strict=True):
            axis.dim_param = name
    del model.graph.value_info[:]
    return bytes(model.SerializeToString())
