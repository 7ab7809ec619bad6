"""ONNX, .cube and safetensors exports."""
