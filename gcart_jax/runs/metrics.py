"""One row of metrics per epoch as JSON Lines, and TensorBoard events of those and of the run."""

import json
import math
import os
import textwrap
import time
from collections.abc import Mapping
from pathlib import Path
from statistics import fmean
from typing import IO, Any

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter
from tensorboard.util.tensor_util import make_tensor_proto

from gcart_jax.errors import wrap_errors
from gcart_jax.runs.layout import METRICS_FILE
from gcart_jax.runtime.atomic_write import open_atomic

_EVENTS_FILE = "tensorboard/events.out.tfevents.gcart"
_AXIS_KEYS = ("epoch", "step", "time")


class MetricsLog:
    """An append-only log. Opening it drops the rows after `step`, which a resumed run rewrites."""

    def __init__(self, run_directory: Path, step: int, config_yaml: str) -> None:
        self._jsonl_path = run_directory / METRICS_FILE
        self._events_path = run_directory / _EVENTS_FILE
        rows = read_metrics(run_directory, until_step=step)
        with open_atomic(self._jsonl_path) as jsonl, open_atomic(self._events_path) as events:
            RecordWriter(events).write(Event(file_version="brain.Event:2").SerializeToString())
            text = textwrap.indent(config_yaml, "    ")  # TensorBoard renders it as Markdown.
            value = Summary.Value(tag="config", tensor=make_tensor_proto(text))
            value.metadata.plugin_data.plugin_name = "text"
            _write_event([value], time.time(), 0, events)
            for row in rows:
                _write_row(row, jsonl, events)

    def append(self, row: dict[str, float]) -> None:
        with (
            wrap_errors(f"Cannot write {self._jsonl_path}", OSError),
            self._jsonl_path.open("ab") as jsonl,
            self._events_path.open("ab") as events,
        ):
            _write_row(row, jsonl, events)
            jsonl.flush()
            os.fsync(jsonl.fileno())  # It must reach the disk before its checkpoint does.


def log_final_scores(run_directory: Path, epoch: int, result: Mapping[str, Any]) -> None:
    """Append a result's clean, mean and per-corruption accuracies to the TensorBoard events."""
    scores = {name: result[name] for name in ("clean", "mean") if result[name] is not None}
    scores |= {name: fmean(row) for name, row in result["corruptions"].items()}
    prefix = f"final_{result['suite']}"
    scalars = [Summary.Value(tag=f"{prefix}/{name}", simple_value=scores[name]) for name in scores]
    path = run_directory / _EVENTS_FILE
    with wrap_errors(f"Cannot write {path}", OSError):
        path.parent.mkdir(exist_ok=True)
        with path.open("ab") as events:
            _write_event(scalars, time.time(), epoch, events)


def read_metrics(run_directory: Path, until_step: float = math.inf) -> list[dict[str, Any]]:
    path = run_directory / METRICS_FILE
    with wrap_errors(f"Cannot read {path}", OSError, ValueError, KeyError, TypeError):
        text = path.read_bytes() if path.exists() else b""
        # The text after the last newline is empty, or a row that a kill truncated.
        rows = [json.loads(line) for line in text.split(b"\n")[:-1] if line.strip()]
        return [row for row in rows if row["step"] <= until_step]


def _write_row(row: dict[str, float], jsonl: IO[bytes], events: IO[bytes]) -> None:
    jsonl.write(json.dumps(row).encode() + b"\n")
    scalars = [
        Summary.Value(tag=name, simple_value=row[name]) for name in row if name not in _AXIS_KEYS
    ]
    _write_event(scalars, row["time"], int(row["epoch"]), events)


def _write_event(values: list[Any], wall_time: float, epoch: int, events: IO[bytes]) -> None:
    event = Event(wall_time=wall_time, step=epoch, summary=Summary(value=values))
    RecordWriter(events).write(event.SerializeToString())
