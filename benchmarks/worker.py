"""Runs one measurement in a new process, to isolate its peak memory and compile time."""

import importlib
import json
import resource
import sys
from pathlib import Path

from benchmarks.cases import Case, Scale

_MODULES = {
    "ours": "measure_jax",
    "plain": "measure_torch",
    "tuned": "measure_torch",
    "opencv": "measure_opencv",
}
_COMMANDS = {"train": "commands", "launch": "commands", "photos": "photo_commands"}


def main() -> None:
    case, scale, directory = json.loads(sys.argv[1])
    case = Case(**case)
    scale = Scale(**scale | {"widths": tuple(scale["widths"])})
    is_command = case.side == "ours" and case.work in _COMMANDS
    module_name = _COMMANDS[case.work] if is_command else _MODULES[case.side]
    if (case.side, case.work) == ("ours", "step"):
        module_name = "enhancer_steps"
    module = importlib.import_module(f"benchmarks.{module_name}")
    measurement = getattr(module, f"measure_{case.work}")(case, scale, Path(directory))
    usage = resource.getrusage(resource.RUSAGE_CHILDREN if is_command else resource.RUSAGE_SELF)
    host_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    peaks = {"peak_bytes": host_bytes, "device_peak_bytes": module.get_device_peak_bytes()}
    print(json.dumps(measurement | peaks))


if __name__ == "__main__":
    main()
