"""Time this package against PyTorch and OpenCV on this machine's device."""

import argparse
import importlib.metadata
import json
import os
import platform
import subprocess
import sys
import tempfile
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from benchmarks.cases import SCALES, Case, Scale, list_cases
from benchmarks.commands import REPOSITORY_ROOT
from benchmarks.table import format_markdown
from benchmarks.timing import Measurement
from gcart_jax.cli.launch import ALLOCATOR_SETTINGS
from gcart_jax.runtime.atomic_write import write_json, write_text

_WORKLOADS = ("train", "evaluate", "step", "enhance", "photos", "share", "launch")
_PARITY_TESTS = [sys.executable, "-m", "pytest", "-q", "tests/parity"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add_argument = parser.add_argument
    add_argument("--out", type=Path, default=Path("runs/benchmark"), help="The output directory.")
    add_argument(
        "--only",
        nargs="+",
        choices=_WORKLOADS,
        default=_WORKLOADS,
        help="Time only these workloads.",
    )
    add_argument("--methods", nargs="+", help="Time only these front-ends.")
    add_argument("--parity", action="store_true", help="Run the parity tests on this device first.")
    add_argument(
        "--torch_python",
        default=sys.executable,
        help="The interpreter that has PyTorch. Default: this one.",
    )
    add_argument("--small", action="store_true", help="Use tiny sizes, as a smoke test.")
    add_argument(
        "--batch_size", type=int, help="The training batch size. Default: CPU 128, GPU 1,024."
    )
    add_argument(
        "--rounds", type=int, default=1, help="Run this many interleaved rounds, and pool them."
    )
    arguments = parser.parse_args()
    if arguments.rounds < 1 or (arguments.batch_size is not None and arguments.batch_size < 1):
        parser.error("--rounds and --batch_size must be at least 1")
    torch_python = arguments.torch_python
    if subprocess.run([torch_python, "-c", "import cv2, torch"], capture_output=True).returncode:
        sys.exit("error: The benchmark needs PyTorch and OpenCV: pip install '.[benchmark]'")

    with tempfile.TemporaryDirectory() as directory:
        scale_name = "small" if arguments.small else _detect_device_kind(directory, torch_python)
        scale = SCALES[scale_name]
        if arguments.batch_size:
            image_count = max(scale.training_images, arguments.batch_size)
            scale = replace(scale, batch_size=arguments.batch_size, training_images=image_count)
        if (
            arguments.parity
            and subprocess.run(
                _PARITY_TESTS, cwd=REPOSITORY_ROOT, env={"JAX_PLATFORMS": ""} | os.environ
            ).returncode
        ):
            sys.exit("error: The parity tests failed, so nothing was timed.")
        agreement = _run_for_json(
            [torch_python, "-m", "benchmarks.agreement", scale_name], directory
        )
        machine = _describe_machine(directory, torch_python)
        print(f"The implementations agree. Maximum differences: {agreement}", file=sys.stderr)
        cases = [case for case in list_cases(scale) if case.work in ("rates", *arguments.only)]
        if arguments.methods:
            cases = [
                case for case in cases if case.work == "rates" or case.method in arguments.methods
            ]
        measurements: dict[Case, Measurement] = {}
        for case in list(dict.fromkeys(cases)) * arguments.rounds:
            print("Timing", *asdict(case).values(), file=sys.stderr)
            measurement = _measure_case(case, scale, directory, torch_python)
            if case in measurements:
                measurements[case]["seconds"] += measurement["seconds"]
            else:
                measurements[case] = measurement
            # Saved after each case, so that a timeout loses at most one.
            rows = [asdict(case) | values for case, values in measurements.items()]
            record = {"machine": machine, "scale": asdict(scale), "agreement": agreement}
            write_json(arguments.out / "results.json", record | {"cases": rows})
            write_text(arguments.out / "table.md", format_markdown(measurements, scale))
    print(format_markdown(measurements, scale))


def _measure_case(case: Case, scale: Scale, directory: str, torch_python: str) -> Measurement:
    request = json.dumps([asdict(case), asdict(scale), directory])
    # Our commands tune the allocator, so tuned PyTorch does too. `enhance` is a library call.
    is_tuned = case.side in ("ours", "tuned") and case.work != "enhance"
    environment = ALLOCATOR_SETTINGS if is_tuned else {}
    if case.work in ("launch", "photos"):
        environment = {"GCART_CACHE_DIR": tempfile.mkdtemp(dir=directory)}
    python = sys.executable if case.side == "ours" else torch_python
    return _run_for_json([python, "-m", "benchmarks.worker", request], directory, **environment)


def _detect_device_kind(directory: str, torch_python: str) -> str:
    jax_has_gpu = _run_for_json(
        [sys.executable, "-c", "import jax; print(int(jax.default_backend() != 'cpu'))"], directory
    )
    torch_has_gpu = _run_for_json(
        [torch_python, "-c", "import torch; print(int(torch.cuda.is_available()))"], directory
    )
    if jax_has_gpu != torch_has_gpu:
        library = "JAX" if jax_has_gpu else "PyTorch"
        sys.exit(f"error: Only {library} detects a GPU, so the timings are not comparable.")
    return "gpu" if jax_has_gpu else "cpu"


def _run_for_json(command: list[str], directory: str, **extra_environment: str) -> Any:
    """Run `command` with its caches in `directory`, and parse its last output line as JSON."""
    environment = os.environ | {
        "GCART_CACHE_DIR": f"{directory}/ours",
        "TORCHINDUCTOR_CACHE_DIR": f"{directory}/torch",
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
        # The PyTorch implementation uses one GPU, so JAX must too.
        "CUDA_VISIBLE_DEVICES": os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0],
    }
    environment.pop("JAX_COMPILATION_CACHE_DIR", None)
    process = subprocess.run(
        command, cwd=REPOSITORY_ROOT, env=environment | extra_environment, stdout=subprocess.PIPE
    )
    if process.returncode:
        sys.exit(f"error: {' '.join(command)[:150]} failed.")
    return json.loads(process.stdout.splitlines()[-1])


def _describe_machine(directory: str, torch_python: str) -> dict[str, Any]:
    torch_version = _run_for_json(
        [torch_python, "-c", "import json, torch; print(json.dumps(torch.__version__))"], directory
    )
    versions = {"jax": importlib.metadata.version("jax"), "torch": torch_version}
    return {"cores": os.cpu_count(), "python": platform.python_version(), **versions}


if __name__ == "__main__":
    main()
