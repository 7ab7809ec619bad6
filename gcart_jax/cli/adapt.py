"""`gcart adapt`."""

import argparse
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gcart_jax.cli.arguments import Parser, parse_path
from gcart_jax.cli.help_texts import describe_config_keys
from gcart_jax.config.adaptation import AdaptConfig
from gcart_jax.config.layers import PRETRAINED_KEY
from gcart_jax.config.loading import load_config, read_layer
from gcart_jax.config.reference import list_settings
from gcart_jax.errors import ConfigError


def add_arguments(parser: Parser) -> None:
    parser.usage = "%(prog)s --model MODEL --data.source DAY_PHOTOS --out RUN [--KEY VALUE ...]"
    add = parser.add_argument
    add(
        "--model",
        help="A run, or a plain ResNet from timm, torchvision or Transformers: a hub name, a "
        "directory or a safetensors file.",
    )
    add("--data.source", metavar="S", help="Daytime photos: a directory, or a labeled dataset.")
    add("--out", type=parse_path, required=True, help="The run directory.")
    add("--night", metavar="S", help="Labeled night images to score. They are never trained on.")
    add(
        "--classes",
        metavar="FILE",
        type=parse_path,
        help="Output class names, as for compare. They apply to the labels of all images.",
    )
    add("--no_labels", action="store_true", help="Ignore the daytime photos' labels.")
    add("--config", action="append", default=[], help="A YAML file that overrides the recipe.")
    settings = list_settings(include_plugins=True)
    keys = {setting.key for setting in settings if "adapt" in setting.tasks and not setting.kinds}
    keys |= {"backbone.mean", "backbone.std", "backbone.precision"}
    keys -= {"task", "out", "data.source", "backbone.kind"}
    group = parser.add_argument_group("config keys", "configs/adapt.yaml sets the train keys.")
    for key, help_text in describe_config_keys().items():
        if key in keys:
            group.add_argument(f"--{key}", metavar="X", default=argparse.SUPPRESS, help=help_text)


def run(arguments: dict[str, Any]) -> None:
    out, night_source, classes_file = map(arguments.pop, ("out", "night", "classes"))
    config = _load_config(arguments)

    from gcart_jax.cli.terminal import ProgressBar, prepare_process
    from gcart_jax.workflows.adaptation import adapt_and_score

    prepare_process()
    with ProgressBar() as bar:
        result, path = adapt_and_score(
            config, out, night_source, classes_file, bar.show_training, bar.show_evaluation
        )
    print(_format_result(result), f"Saved in {path}", sep="\n")
    if result["is_better"] or not night_source:
        print(f"Use it with: gcart predict --run {shlex.quote(str(out))} IMAGES, or gcart export")


def _load_config(arguments: dict[str, Any]) -> AdaptConfig:
    files: list[str | Path] = arguments.pop("config")
    file_keys = {key for file in files for key in read_layer(file).values}
    for flag, key in (("model", PRETRAINED_KEY), ("data.source", "data.source")):
        value = arguments.pop(flag)
        if value is not None:
            arguments[key] = value
        elif key not in file_keys:
            raise ConfigError(f"--{flag} is required. See --help.")
    if arguments.pop("no_labels"):
        arguments["adapt.labels"] = False
    config = load_config(["adapt", *files], overrides=arguments)
    if not isinstance(config, AdaptConfig):
        raise ConfigError(f"--config trains {config.model_description}, so pass it to gcart train.")
    return config


def _format_result(result: Mapping[str, Any]) -> str:
    from gcart_jax.cli.tables import describe_overlap, format_percent, format_table
    from gcart_jax.compare.statistics import format_gain

    rows = [["", "images", "metric (%)", "original", "adapted", "gain"]]
    for title, name, key in (
        ("Day, clean", "day", "clean"),
        ("Day, camera suite", "day", "mean"),
        ("Night", "night", "clean"),
    ):
        if scores := result.get(name):
            percentages = [format_percent(scores[model][key]) for model in ("original", "adapted")]
            gain = format_gain(scores["adapted"][f"{key}_gain"])
            rows.append([title, f"{scores['count']:,}", scores["score"], *percentages, gain])
    notes = [
        f"{name.capitalize()}: {line}"
        for name in ("day", "night")
        for line in describe_overlap(result.get(name, {}), "and are left out")
    ]
    return "\n".join([format_table(rows), *notes, result["verdict"]])
