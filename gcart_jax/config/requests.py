"""The options of `compare` and `export`. They are not stored with a run."""

from dataclasses import dataclass
from typing import Literal

from gcart_jax.config.enhancer import ModelConfig
from gcart_jax.config.evaluation import EvalConfig
from gcart_jax.config.settings import setting


@dataclass(frozen=True)
class ModelSpec(ModelConfig):
    """The model flags. `model` may also be an ONNX file or a registered function."""

    crop: float | None = setting(
        None, "Fraction of each side that a center crop keeps.", above=0, at_most=1
    )
    layout: Literal["nchw", "nhwc"] | None = None
    bgr: bool = False
    classes: str | None = None
    resize: Literal["crop", "squash"] | None = None
    output_name: str | None = None
    scores: Literal["logits", "probabilities"] | None = None


@dataclass(frozen=True)
class CompareConfig:
    model: ModelSpec
    data: EvalConfig
    methods: tuple[str, ...]
    severities: tuple[int, ...] = ()
    no_labels: bool = False
