import re
from dataclasses import replace

import pytest

from gcart_jax.config.classifier_frontends import IdentityConfig
from gcart_jax.config.loading import format_config, list_built_in_configs, load_config
from gcart_jax.config.schema import ClassifierConfig, flatten_config
from gcart_jax.errors import ConfigError


def test_gcart_config_equals_the_defaults():
    assert load_config(["gcart"]) == ClassifierConfig()


def test_defaults_are_the_papers_values():
    paper = {
        "frontend.bins": 16,
        "frontend.bandwidth": 0.01,
        "frontend.hidden_width": 32,
        "frontend.initial_bias": (0, -5, -5),
        "frontend.penalty_weight": 10,
        "frontend.penalty_points": 32,
        "augment.crop_padding": 4,
        "augment.flip": True,
        "augment.brightness": (0.5, 1),
        "train.epochs": 100,
        "train.batch_size": 1024,
        "train.learning_rate": 1e-3,
    }
    assert paper.items() <= dict(flatten_config(ClassifierConfig().to_dict())).items()


def test_baseline_differs_only_in_its_frontend():
    assert load_config(["baseline"]) == ClassifierConfig(name="baseline", frontend=IdentityConfig())


@pytest.mark.parametrize("name", list_built_in_configs())
def test_config_round_trips_through_yaml(name, write_config):
    config = load_config([name], {"data.source": "null", "name": "2024", "data.train_limit": 7})
    assert load_config([write_config(format_config(config))]) == config


def test_changing_frontend_kind_drops_earlier_keys_and_name(write_config):
    for earlier in ("gcart", write_config("frontend: {bins: 8}")):
        assert load_config([earlier], {"frontend.kind": "baseline"}) == load_config(["baseline"])


@pytest.mark.parametrize(
    "content",
    [
        "train:\n  epochs: 10\n  learning_rate: 2e-3\n",
        "train.epochs: 10\ntrain.learning_rate: 0.002",
        "train:\n  epochs: '10'  # café\n  learning_rate: \"0.002\"\n",
        "\ufefftrain:\r\n  epochs: 10\r\n  learning_rate: 2.0E-3\r\n",
        "train: {epochs: 10, learning_rate: .002}".encode("utf-16"),
        "---\ntrain:  \r  epochs: 10 \n   \r\n  learning_rate: 0.002\n\n\n",
        "train: {epochs: 10, learning_rate: 0.002, clip_norm: NULL}",
    ],
)
def test_encodings_line_endings_and_yaml_styles_are_accepted(write_config, content):
    expected = replace(ClassifierConfig().train, epochs=10, learning_rate=0.002)
    assert load_config([write_config(content)]).train == expected


def test_equivalent_spellings_give_equal_configs(write_config):
    expected = load_config([], {"name": "Noë", "augment.flip": False})
    assert load_config([write_config("name: Noe\u0308\naugment.flip: FALSE\nout: ~")]) == expected


@pytest.mark.parametrize("out", ["123", "a: b", "[x]", "true", "1e3", "#1"])
def test_output_directory_is_not_parsed_as_yaml(out):
    assert load_config([], {"out": out}).out == out


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("train: {epoch: 3}", "Unknown config key 'train.epoch'. Did you mean train.epochs?"),
        ("epochs: 3", "Did you mean train.epochs?"),
        ("frontend: {kind: baseline, bins: 3}", "'frontend.bins' for the front-end 'baseline'"),
        ("frontend: {kind: magic}", "frontend.kind must be one of baseline, gcart"),
        ("train: 3", "train is a section"),
        ("train: {epochs: many}", "train.epochs must be an integer, got 'many'"),
        ("train: {epochs: 2.5}", "train.epochs must be an integer"),
        ("train: {epochs: true}", "train.epochs must be an integer"),
        ("train: {epochs: null}", "train.epochs must be"),
        ("train:\n  epochs:", "train.epochs must be"),
        ("train: {epochs: 0}", "train.epochs must be at least 1, got 0"),
        ("train: {learning_rate: .nan}", "train.learning_rate must be finite"),
        ("train:\n  learning_rate: 0,001", "train.learning_rate must be a number"),
        ("train: {adam_betas: [0.9, 1]}", "train.adam_betas must be below 1"),
        ("train: {adam_betas: [0.9]}", "train.adam_betas must be a list of 2 numbers"),
        ("augment: {brightness: [1, 0.5]}", "augment.brightness must be [min, max]"),
        ("backbone: {widths: [8]}", "backbone.blocks must be"),
        ("backbone: {widths: [], blocks: []}", "backbone.widths must be non-empty"),
        ("backbone: {precision: half}", "one of auto, float32, bfloat16"),
        ("seed: -1", "seed must be at least 0"),
        ("name: ../up", "name must be"),
        ("seed: 1\nseed: 2", "line 2: seed is set twice"),
        ("train.epochs: 1\ntrain: {epochs: 2}", "train.epochs is set twice"),
        ("train:\n\tepochs: 1", "line 2"),
        ("", "it is empty"),
        ("# seed: 1\n\n", "it is empty"),
        ("train: {}", "it is empty"),
        ("seed: 1\nname:\u00a0mine\ntask: classify", "line 2 has a no-break or other non-ASCII"),
        ("train:\n\u3000epochs: 1", "(U+3000)"),
        ("```yaml\nseed: 1\n```", "line 1: while scanning for the next token found character '`'"),
        ("frontend: {kind: GCART}", "got 'GCART'"),
        ("name: my run", "with no spaces, got 'my run'"),
        ("name:", "name must be non-empty"),
        ("- seed", "`key: value` lines"),
        ("a: &a [1]\nb: [*a, *a]", "aliases"),
        (b"# caf\xe9\nseed: 1", "not UTF-8"),
        pytest.param("#" * 200_000, "larger than", id="huge"),
    ],
)
def test_invalid_config_raises_one_line_with_the_cause(write_config, content, expected):
    with pytest.raises(ConfigError, match=re.escape(expected)) as raised:
        load_config([write_config(content)])
    assert "\n" not in str(raised.value)
