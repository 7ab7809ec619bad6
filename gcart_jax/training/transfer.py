"""Initial weights from `backbone.pretrained`, `transfer.frontend` and `transfer.run`."""

from collections.abc import Sequence
from dataclasses import fields, replace
from functools import partial
from operator import attrgetter
from pathlib import Path

import jax

from gcart_jax.arrays import Variables
from gcart_jax.config.backbones import BackboneConfig
from gcart_jax.config.frontends import FrontendConfig
from gcart_jax.config.schema import ClassifierConfig, Config, DataConfig
from gcart_jax.config.settings import ComponentConfig
from gcart_jax.datasets.class_mapping import match_classes
from gcart_jax.datasets.class_names import parse_label
from gcart_jax.datasets.overlap import TrainingImages
from gcart_jax.errors import ConfigError
from gcart_jax.runs.classifier import upcast_float16
from gcart_jax.runs.frontend_weights import load_frontend_weights
from gcart_jax.runs.layout import RECORD_FILE
from gcart_jax.runs.pretrained import Pretrained, open_pretrained
from gcart_jax.runs.resolve import read_checkpoint
from gcart_jax.runs.run import OpenPhotos, require_classifier_run
from gcart_jax.runtime.sharding import run_on_primary_host

_CLASSES_REMEDY = (
    "list label_names in a config.json beside the weights, or set backbone.learns to head"
)


def apply_pretrained(
    config: ClassifierConfig, out: Path | None
) -> tuple[ClassifierConfig, Pretrained]:
    """Load `backbone.pretrained`, and adapt the config to it.

    Args:
        config: The requested config.
        out: The output directory, if it is known.

    Returns:
        The config, with the weights' architecture and a frozen head's preprocessing, and the
        pretrained backbone.

    Raises:
        GcartError: If the weights cannot be loaded, or a frozen head expects other preprocessing.
    """
    pretrained = run_on_primary_host(partial(open_pretrained, config.backbone))
    config = replace(config, backbone=pretrained.config)
    if config.backbone.learns == "nothing":
        data = run_on_primary_host(partial(_apply_head_preprocessing, config.data, pretrained, out))
        config = replace(config, data=data)
    return config, pretrained


def load_ancestors(
    config: Config,
    pretrained: Pretrained | None = None,
    classes: Sequence[str] = (),
    is_resuming: bool = False,
    open_photos: OpenPhotos | None = None,
) -> tuple[Variables, TrainingImages]:
    """Load the weights that a run starts from.

    Args:
        config: The run's config, whose `transfer.frontend` or `transfer.run` is loaded.
        pretrained: The pretrained backbone, if any.
        classes: The dataset's classes, to which a kept head's outputs are matched.
        is_resuming: Whether the run exists already.
        open_photos: As for `Run.load_training_images`.

    Returns:
        The variables, by collection and then by submodule, and the images that they trained on.

    Raises:
        GcartError: If the weights' settings differ from the config's, or a class matches no output.
    """
    if isinstance(config, ClassifierConfig) and config.transfer.run:
        return _load_whole_run(config, config.transfer.run, classes)
    submodules = {}
    training_images = TrainingImages()
    if config.transfer.frontend:
        frontend = load_frontend_weights(config.transfer.frontend, open_photos)
        _check_frontend_settings(config, frontend.config, "transfer.frontend")
        submodules["frontend"] = frontend.variables
        training_images |= frontend.load_training_images()
    if pretrained:
        if is_resuming:
            from gcart_jax.runs.migrations import keep_stored_class_order

            pretrained = keep_stored_class_order(pretrained, classes)
        submodules["backbone"] = _select_backbone_variables(pretrained, classes)
        training_images |= pretrained.training_images
    variables: Variables = {}
    for name, collections in submodules.items():
        for collection, tree in collections.items():
            variables.setdefault(collection, {})[name] = tree
    return variables, training_images


def _load_whole_run(
    config: ClassifierConfig, name: str, classes: Sequence[str]
) -> tuple[Variables, TrainingImages]:
    """Load every variable of the run `name`, with its head's outputs in the order of `classes`."""
    if config.transfer.frontend:
        raise ConfigError(
            "transfer.run and transfer.frontend both initialize the front-end. Set one to null."
        )
    run, _, variables = read_checkpoint(name)
    run = require_classifier_run(run)
    _check_frontend_settings(config, run.config.frontend, "transfer.run")
    common_settings = {
        key.name: getattr(config.backbone, key.name) for key in fields(BackboneConfig)
    }
    backbone = replace(run.config.backbone, **common_settings)
    if backbone != config.backbone:
        raise _build_mismatch_error(config, "backbone", backbone, "transfer.run")
    variables = upcast_float16(variables)
    if list(classes) != run.data.classes:
        remedy = f"train a new head, with backbone.pretrained and transfer.frontend set to {name}"
        names = [(class_name,) for class_name in run.data.classes]
        outputs = match_classes(classes, names, len(names), remedy, exact=True)
        params = variables["params"]["backbone"]
        if "head" not in params:
            raise ConfigError(
                f"The data's classes differ from those of {name}, whose backbone has no layer "
                "named head to select outputs from."
            )
        params["head"] = jax.tree.map(lambda array: array[..., outputs], params["head"])
    return variables, run.load_training_images()


def _apply_head_preprocessing(
    data: DataConfig, pretrained: Pretrained, out: Path | None
) -> DataConfig:
    """Return `data` with the size and crop that a frozen head expects, unless it sets a crop."""
    if data.crop:
        return data
    expected = pretrained.preprocessing
    size = data.size or expected.size
    resolved = replace(data, size=size, crop=expected.crop if size else None)
    if out is not None and (out / RECORD_FILE).is_file():
        from gcart_jax.runs.migrations import keep_stored_preprocessing

        return keep_stored_preprocessing(out, data, resolved)
    name = pretrained.config.pretrained
    remedy = f"set data.crop, such as {expected.crop or 1}"
    if expected.unsupported:
        raise ConfigError(
            f"The head of {name} expects {expected.unsupported}, but training takes a bicubic "
            f"center crop. To accept that, {remedy}. Or set backbone.learns to head."
        )
    if expected.size and size != expected.size:
        raise ConfigError(
            f"The head of {name} expects data.size {list(expected.size)}. Use that, or to keep "
            f"another size, {remedy}."
        )
    return resolved


def _check_frontend_settings(config: Config, stored: FrontendConfig, source_key: str) -> None:
    """Raise unless the stored front-end equals the requested one, apart from its initialization."""
    ignored_keys = stored.initialization_keys if stored.kind == config.frontend.kind else ()
    stored = replace(stored, **{key: getattr(config.frontend, key) for key in ignored_keys})
    if stored.build() != config.frontend.build():
        raise _build_mismatch_error(config, "frontend", stored, source_key)


def _build_mismatch_error(
    config: Config, section: str, stored: ComponentConfig, source_key: str
) -> ConfigError:
    """Name the first key of `section` that differs in the weights that `source_key` selects."""
    stored_values = stored.to_dict()
    requested_values = getattr(config, section).to_dict()
    key = next(key for key in stored_values if stored_values[key] != requested_values.get(key))
    return ConfigError(
        f"{attrgetter(source_key)(config)} has {section}.{key} {stored_values[key]}, and this "
        f"config has {requested_values[key]}. They must be equal for {source_key}."
    )


def _select_backbone_variables(pretrained: Pretrained, classes: Sequence[str]) -> Variables:
    """Drop a head that will train, or select a frozen head's output for each class."""
    params = dict(pretrained.variables["params"])
    head = params.pop("head", {})
    if pretrained.config.learns == "nothing":
        names = list(map(parse_label, pretrained.classes)) if pretrained.has_names else None
        outputs = match_classes(classes, names, len(pretrained.classes), _CLASSES_REMEDY)
        params["head"] = {name: array[..., outputs] for name, array in head.items()}
    return pretrained.variables | {"params": params}
