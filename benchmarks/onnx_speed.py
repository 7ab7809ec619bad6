"""Time the exported `gcart_photo` beside MobileIE in ONNX Runtime, on a dark 1080p frame.

python -m benchmarks.onnx_speed lolv1.onnx      (needs the video and onnx extras)
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import onnxruntime

from benchmarks.mobileie import load_mobileie_model
from benchmarks.realtime import generate_frames
from gcart_jax.export.formats import write_export

_FRAME_SIZE = 1080, 1920
# The thread count, where 0 is one for each core, and whether idle threads spin.
_SESSION_SETTINGS = {
    "Default threads": (0, True),
    "No spinning": (0, False),
    "1 thread": (1, False),
}


def create_session(
    model: bytes, thread_count: int, allows_spinning: bool
) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count
    options.add_session_config_entry("session.intra_op.allow_spinning", str(int(allows_spinning)))
    # Otherwise one session's threads would still spin while the next session is timed.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def time_run(session: onnxruntime.InferenceSession, images: np.ndarray) -> tuple[float, float]:
    """Return the wall time and the CPU time of one call, in seconds."""
    wall_start, cpu_start = time.perf_counter(), time.process_time()
    session.run(None, {session.get_inputs()[0].name: images})
    return time.perf_counter() - wall_start, time.process_time() - cpu_start


def export_model(ignore_bars: bool) -> bytes:
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "model.onnx")
        write_export(path, method="gcart_photo", dtype="uint8", ignore_bars=ignore_bars)
        return path.read_bytes()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mobileie", type=Path, help="Its authors' lolv1.onnx.")
    parser.add_argument("--rounds", type=int, default=9)
    arguments = parser.parse_args()
    (frame,) = generate_frames(_FRAME_SIZE, 1)
    planes = (frame / np.float32(255)).transpose(2, 0, 1)[None].copy()
    workloads = {
        "MobileIE": (load_mobileie_model(arguments.mobileie), planes),
        "gcart_photo": (export_model(ignore_bars=False), frame[None]),
        "gcart_photo, --ignore_bars": (export_model(ignore_bars=True), frame[None]),
    }
    print("| Session | File | Wall time | CPU time | Faster than MobileIE by |")
    print("|---|---|--:|--:|--:|")
    for label, settings in _SESSION_SETTINGS.items():
        runs = [(create_session(model, *settings), images) for model, images in workloads.values()]
        _, *rounds = ([time_run(*run) for run in runs] for _ in range(arguments.rounds + 1))
        medians = np.median(rounds, axis=0)
        for name, (wall_seconds, cpu_seconds) in zip(workloads, medians, strict=True):
            times = f"{1000 * wall_seconds:,.0f} ms | {1000 * cpu_seconds:,.0f} ms"
            print(
                f"| {label} | {name} | {times} | {medians[0, 0] / wall_seconds:.2f}x |", flush=True
            )


if __name__ == "__main__":
    main()
