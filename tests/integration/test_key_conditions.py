"""Each key's declared conditions agree with the code: changing it matters only if they hold."""

import functools
import re

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from jax.interpreters.partial_eval import dce_jaxpr

from gcart_jax.config.backbones import BACKBONES
from gcart_jax.config.enhancer import CameraConfig
from gcart_jax.config.frontends import FRONTENDS
from gcart_jax.config.keys import (
    COMPONENT_REGISTRIES,
    TASKS,
    build_config,
    explain_unused_key,
    get_config_fields,
)
from gcart_jax.config.schema import AugmentConfig, TrainConfig, flatten_config
from gcart_jax.enhancement.training.objective_factory import build_enhancer_objective
from gcart_jax.models.classifier import build_classifier
from gcart_jax.training.augment import augment_batch
from gcart_jax.training.classification_loss import ClassificationObjective
from gcart_jax.training.lighting import relight_batch
from gcart_jax.training.optimizer import Schedule, build_optimizer

KEY = jax.random.key(0)
PIXELS = np.zeros((16, 16, 16, 3), np.uint8)
ENHANCER = {"task": "enhance", "data.size": [16, 16]}
MUON = {"train.optimiser": "muon", "train.weight_decay": 0.1}
SGD_RATES = {"train.head_rate": 1, "train.bias_rate": 1}
OTHER_VALUES = {
    "train.schedule": "linear",
    "train.schedule_per": "step",
    "train.warmup_epochs": 1,
    "augment.crop_border": "reflect",
    "frontend.histogram": "hard",
    "frontend.curve": "polynomial",
    "frontend.equation": "sigmoid",
    "frontend.max_gain": 2,
    "backbone.block": "bottleneck",
    "backbone.stem": "imagenet",
    "backbone.precision": "bfloat16",
}
# These select the data, the task or the initial weights, or set how a run is stored.
UNTRACED_KEYS = (
    r"name|seed|out|(adapt|data|checkpoint|teacher|transfer)\..*|backbone\.(pretrained|learns)"
    r"|train\.(optimiser|objective|label_smoothing)|augment\.consistency"
)


def list_keys(section, prefix):
    return [
        key
        for key in get_config_fields(section, prefix=prefix)
        if not re.fullmatch(UNTRACED_KEYS, key)
    ]


def change_value(value):
    if isinstance(value, tuple):
        return [change_value(item) for item in value]
    if isinstance(value, int):
        return not value if isinstance(value, bool) else value + 1
    return value / 2 if value else 0.25


def assert_conditions_agree(values, keys, observe):
    """`observe(config)` must change with each of `keys` exactly if the key is declared as used."""
    config = build_config(values)
    current = dict(flatten_config(config.to_dict()))
    original = observe(config)
    declared = {key: explain_unused_key(config, key) is None for key in keys}
    changes = {key: OTHER_VALUES.get(key) or change_value(current[key]) for key in keys}
    observed = {
        key: observe(build_config(values | {key: changes[key]})) != original for key in keys
    }
    assert observed == declared


def trace_function(function, *arguments):
    """Return the jaxpr's text and constants, without dead code and memory addresses."""
    closed = jax.make_jaxpr(function)(*arguments)
    jaxpr, _ = dce_jaxpr(closed.jaxpr, [True] * len(closed.jaxpr.outvars))
    constants = [const for const in closed.consts if const.dtype != KEY.dtype]
    return re.sub(r"0x\w+", "", str(jaxpr)), [np.asarray(const).tobytes() for const in constants]


def test_every_key_is_traced_here_or_listed_as_untraced():
    traced = {"train.": TrainConfig, "augment.": AugmentConfig, "camera.": CameraConfig}
    covered = {key for prefix, section in traced.items() for key in list_keys(section, prefix)}
    keys = {key for task in TASKS.values() for key in list_keys(task, "")}
    assert {
        key for key in keys - covered if key.partition(".")[0] not in COMPONENT_REGISTRIES
    } == set()


@pytest.mark.parametrize(
    "values",
    [
        {"train.optimiser": "adam"},
        {"train.optimiser": "adamw", "train.schedule": "constant"},
        {"train.optimiser": "sgd"},
        MUON,
        MUON | SGD_RATES | {"frontend.kind": "he"},
        MUON | SGD_RATES | {"backbone.pretrained": "x", "backbone.learns": "head"},
        MUON | {"backbone.pretrained": "x", "backbone.learns": "nothing"},
    ],
)
def test_train_key_conditions_match_the_optimizer(values):
    def run_three_steps(config):
        backbone = {"kernel": jnp.eye(2) + 1, "bias": jnp.ones(2), "head": {"bias": jnp.ones(2)}}
        names = {"all": backbone, "head": ["head"], "nothing": []}[config.backbone.learns]
        params = {"backbone": {name: backbone[name] for name in names}}
        params |= {"frontend": {"bias": jnp.ones(2)}} if config.frontend.kind != "he" else {}
        schedule = Schedule(config.train, 2)
        optimizer = build_optimizer(schedule)
        state = optimizer.init(params)
        for step in range(3):
            gradients = jax.tree.map(lambda leaf, step=step: jnp.sin(3 * leaf + step), params)
            updates, state = optimizer.update(gradients, state, params)
            params = optax.apply_updates(params, updates)
        return schedule.total_steps, [leaf.tolist() for leaf in jax.tree.leaves(params)]

    base = {"train.epochs": 3, "train.batch_size": 1, "train.adam_epsilon": 0.5}
    assert_conditions_agree(base | values, list_keys(TrainConfig, "train."), run_three_steps)


@pytest.mark.parametrize("values", [{"augment.night": 0.5}, {"augment.flip": False}])
def test_augment_key_conditions_match_the_augmentation(values):
    def trace_augmentation(config):
        def transform(pixels):
            objective = ClassificationObjective(build_classifier(config, 2), config.augment)
            pixels, _ = objective.transform_for_epoch(
                (pixels, jnp.zeros(len(pixels), int)), jnp.int32(0)
            )
            return relight_batch(KEY, augment_batch(KEY, pixels, config.augment), config.augment)

        return trace_function(transform, PIXELS)

    assert_conditions_agree(values, list_keys(AugmentConfig, "augment."), trace_augmentation)


@pytest.mark.parametrize("objective", ["paired", "guard", "zero_dce"])
def test_camera_key_conditions_match_the_objective(objective):
    values = ENHANCER | {"train.objective": objective}
    assert_conditions_agree(values, list_keys(CameraConfig, "camera."), build_enhancer_objective)


@pytest.mark.parametrize("kind", BACKBONES)
def test_backbone_key_conditions_match_the_module(kind):
    def trace_backbone(config):
        initialize = functools.partial(config.backbone.build(2).init_with_output, KEY)
        return trace_function(initialize, PIXELS[:1].astype(np.float32))

    values = {"backbone.kind": kind, "backbone.widths": [2], "backbone.precision": "float32"}
    values |= {"backbone.blocks": [1]} if kind == "resnet" else {}
    assert_conditions_agree(values, list_keys(BACKBONES[kind], "backbone."), trace_backbone)
    if kind == "resnet":
        keys = ["backbone.stem_stride", "backbone.mean", "backbone.std"]
        assert_conditions_agree(values | {"backbone.stem": "imagenet"}, keys, trace_backbone)


@pytest.mark.parametrize("kind", FRONTENDS)
def test_frontend_keys_reach_the_module_or_have_a_condition(kind):
    values = {"frontend.kind": kind} | ({"frontend.limits": True} if kind == "gcart_photo" else {})
    keys = list_keys(FRONTENDS[kind], "frontend.")
    assert_conditions_agree(values, keys, lambda config: config.frontend.build())


@pytest.mark.parametrize("kind", FRONTENDS)
def test_has_parameters_matches_the_module(kind):
    frontend = FRONTENDS[kind]()
    shapes = jax.eval_shape(frontend.build().init, KEY, PIXELS[:1].astype(np.float32))
    assert frontend.has_parameters == ("params" in shapes)


@pytest.mark.parametrize(
    ("values", "names"),
    [
        ({"frontend.kind": "gcart", "frontend.histogram": "hard"}, "bandwidth"),
        ({"frontend.kind": "gcart", "frontend.curve": "lut"}, "initial_bias"),
        ({"frontend.kind": "gcart", "train.objective": "denoising"}, "penalty_weight"),
        ({"frontend.kind": "zero_dce", "frontend.width": 1}, "exposure"),
        (
            {"frontend.kind": "cone", "frontend.stages": 1},
            "stages fidelity_weight smoothness_width colour_weight exposure equation_rate "
            "equation_decay_epochs",
        ),
        (
            {"frontend.kind": "cone", "train.objective": "zero_dce"},
            "stages fidelity_weight exposure equation_rate",
        ),
        (
            {"frontend.kind": "cone", "frontend.stages": 1, "frontend.equation": "none"},
            "learn_equation equation_rate",
        ),
    ],
)
def test_frontend_key_conditions_match_the_loss(values, names):
    def trace_loss(config):
        objective = build_enhancer_objective(config)

        def compute_loss(pixels, epoch):
            variables = objective.initialize_variables(KEY, pixels, {})
            rates = [
                objective.get_learning_rate_factor(("frontend", name), epoch)
                for name in variables["params"]["frontend"]
            ]
            return objective.loss(KEY, variables, pixels)[0], rates

        return trace_function(compute_loss, PIXELS[:1], 0)

    assert_conditions_agree(
        ENHANCER | values, [f"frontend.{name}" for name in names.split()], trace_loss
    )
