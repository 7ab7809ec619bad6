"""Adapters for timm, Transformers, ONNX and plug-in models."""
