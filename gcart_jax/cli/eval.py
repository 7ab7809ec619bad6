"""`gcart eval`."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

from gcart_jax.cli.arguments import (
    Parser,
    add_distributed_arguments,
    parse_path,
    pop_distributed_options,
)
from gcart_jax.cli.help_texts import METHOD_HELP, RUN_HELP
from gcart_jax.config.evaluation import EvalConfig
from gcart_jax.config.registry import FILE_SUITE, SUITES
from gcart_jax.errors import ConfigError

ADAPTATION_BATCH_SIZE = 200
_CLASSIFIER_FLAGS_MESSAGE = (
    "--predictions and --adapt_batch_norm need a classifier's --run and labeled images."
)


def add_arguments(parser: Parser) -> None:
    model_group = parser.add_mutually_exclusive_group(required=True)
    model_group.add_argument("--run", help=RUN_HELP)
    model_group.add_argument("--method", help=f"An enhancer, instead of --run. {METHOD_HELP}")
    add = parser.add_argument
    add("--step", help="The optimizer step of a kept checkpoint, or all. Default: the latest.")
    add("--suite", help=f"One of {', '.join([*SUITES, FILE_SUITE])}. Default: paper.")
    add(
        "--data.source",
        metavar="S",
        help="Evaluate on this source instead of the run's. "
        "A directory with low/ and high/, or input/ and gt/, gives PSNR and SSIM. "
        "For an enhancer, any other directory gives the tone checks.",
    )
    add(
        "--data.split",
        choices=("test", "validation"),
        default="test",
        help="The split of --data.source. Default: test.",
    )
    add("--data.test_limit", metavar="N", type=int, help="Maximum number of evaluated images.")
    add(
        "--batch_size",
        metavar="N",
        type=int,
        help="Images per batch. Default: depends on the device.",
    )
    add(
        "--adapt_batch_norm",
        action="store_true",
        help="Normalize with each test batch's statistics instead of the stored ones. The default "
        f"--batch_size is then {ADAPTATION_BATCH_SIZE}.",
    )
    add(
        "--predictions",
        metavar="FILE",
        type=parse_path,
        help="Write each image's prediction in each cell to this .csv or .parquet file.",
    )
    add("--out", type=parse_path, help="The result file. Default: one in the run's evaluations/.")
    add("--overwrite", action="store_true", help="Replace an existing --out or --predictions.")
    add_distributed_arguments(parser)


def run(arguments: dict[str, Any]) -> None:
    distributed_options = pop_distributed_options(arguments)
    run_path, step, out, predictions_path = map(
        arguments.pop, ("run", "step", "out", "predictions")
    )
    batch_size = arguments["batch_size"]
    if arguments["adapt_batch_norm"] and batch_size is None:
        batch_size = ADAPTATION_BATCH_SIZE
    config = EvalConfig(
        suite=arguments["suite"] or "paper",
        source=arguments["data.source"],
        split=arguments["data.split"],
        limit=arguments["data.test_limit"],
        batch_size=batch_size,
        adapt_batch_norm=arguments["adapt_batch_norm"],
    )
    needs_classifier = bool(predictions_path or config.adapt_batch_norm)
    if needs_classifier and not run_path:
        raise ConfigError(_CLASSIFIER_FLAGS_MESSAGE)
    if predictions_path and step == "all":
        raise ConfigError("--predictions holds one checkpoint's rows, so --step cannot be all.")
    if out and predictions_path and out.resolve() == predictions_path.resolve():
        raise ConfigError(f"--out and --predictions must differ, but both are {out}.")
    if step not in (None, "all") and not step.isdecimal():
        raise ConfigError(f"--step must be a non-negative integer or all, got {step!r}.")
    if step and not run_path:
        raise ConfigError("--step selects a checkpoint of --run. Use --run instead of --method.")
    if arguments["overwrite"] and not (out or predictions_path):
        raise ConfigError("--overwrite requires --out or --predictions.")

    from gcart_jax.cli.tables import format_result
    from gcart_jax.cli.terminal import ProgressBar, prepare_process
    from gcart_jax.enhancement.replay import score_method
    from gcart_jax.reports.prediction_file import check_predictions_path, write_predictions
    from gcart_jax.runs.result_files import check_result_path
    from gcart_jax.runs.results import save_result
    from gcart_jax.runtime.atomic_write import write_json
    from gcart_jax.runtime.hardware import describe_device
    from gcart_jax.runtime.sharding import run_on_primary_host
    from gcart_jax.workflows.evaluation import score_steps

    prepare_process(distributed_options)
    if out:
        run_on_primary_host(partial(check_result_path, out, arguments["overwrite"]))
    if predictions_path:
        run_on_primary_host(
            partial(check_predictions_path, predictions_path, arguments["overwrite"])
        )
    if needs_classifier:
        run_on_primary_host(partial(_check_classifier, run_path))
    print(f"Device: {describe_device()}")
    results: list[Any] = []
    predictions: list[Any] = []
    with ProgressBar() as bar:
        if run_path:
            scored = score_steps(run_path, step, config, bar.show_evaluation, predictions.append)
        else:
            scored = iter([(score_method(arguments["method"], config, bar.show_evaluation), None)])
        for result, default_path in scored:
            bar.close()
            if needs_classifier and "photos" in result:  # The source holds pairs.
                raise ConfigError(_CLASSIFIER_FLAGS_MESSAGE)
            results.append(result)
            print(format_result(result))
            if out:
                run_on_primary_host(partial(write_json, out, results if step == "all" else result))
            elif default_path:
                run_on_primary_host(partial(save_result, default_path, result, predictions))
            if out or default_path:
                print(f"Saved in {out or default_path}")
            if predictions_path:
                run_on_primary_host(
                    partial(write_predictions, predictions_path, result, predictions)
                )
                print(f"Predictions saved in {predictions_path}")
            predictions.clear()
    if step == "all" and "photos" not in results[0]:
        print(_format_steps_table(results))


def _check_classifier(run_path: str | Path) -> None:
    from gcart_jax.runs.resolve import open_run

    if open_run(run_path)[0].config.task != "classify":
        raise ConfigError(_CLASSIFIER_FLAGS_MESSAGE)


def _format_steps_table(results: Sequence[Mapping[str, Any]]) -> str:
    """Format one row of accuracies per checkpoint."""
    from gcart_jax.cli.tables import format_percent, format_table

    rows = [["step", "clean", *results[0]["corruptions"]]]
    for result in results:
        means = (result["clean"], *map(fmean, result["corruptions"].values()))
        rows.append([str(result["step"]), *map(format_percent, means)])
    return f"Accuracy (%) over training, as means of the severities\n{format_table(rows)}"
