"""Time video frames, whole clips and exported front-ends, each interleaved with its baseline.

python -m benchmarks.realtime [--mobileie lolv1.onnx]      (needs the video and onnx extras)
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from pathlib import Path

import av
import numpy as np
from PIL import Image
from skimage.data import rocket

import gcart_jax
from benchmarks.photo_quality import load_mobileie_network
from benchmarks.timing import time_call
from gcart_jax.compare.adapters.onnx_models import create_session
from gcart_jax.export.formats import write_export
from gcart_jax.image_io.video import ENCODER_OPTIONS

_SIZES = {"1080p": (1080, 1920), "900p": (900, 1600)}
_CLIP_SECONDS = 5, 20
_FRAMES_PER_ROUND = 12  # A stream refits only on some frames, so several are timed.


def generate_frames(size: tuple[int, int], count: int) -> Iterator[np.ndarray]:
    """Yield a slow pan over a dark, noisy photo."""
    panorama = np.asarray(Image.fromarray(rocket()).resize((size[1] + 2 * count, size[0]))) // 4
    noise = np.random.default_rng(0).integers(0, 4, (size[0] + count, size[1], 3), np.uint8)
    return (
        panorama[:, 2 * index : 2 * index + size[1]] + noise[index : index + size[0]]
        for index in range(count)
    )


def time_interleaved(
    workloads: dict[str, Callable[[], object]], rounds: int, streams: Collection[str] = ()
) -> None:
    times = [[time_call(workload) for workload in workloads.values()] for _ in range(rounds + 1)][
        1:
    ]
    for name, samples in zip(workloads, zip(*times, strict=True), strict=True):
        median_seconds = statistics.median(samples) / (_FRAMES_PER_ROUND if name in streams else 1)
        print(f"| {name} | {1000 * median_seconds:,.1f} ms |", flush=True)


def stream_frames(stream: Callable[[np.ndarray], object], frames: list[np.ndarray]) -> None:
    for frame in frames:
        stream(frame)


def build_onnx_call(path: Path, images: np.ndarray) -> Callable[[], object]:
    session = create_session(str(path))
    return partial(session.run, None, {session.get_inputs()[0].name: images})


def encode_clip(frames: Iterable[av.VideoFrame], path: Path) -> None:
    with av.open(path, "w") as clip:
        stream = clip.add_stream("libx264", 30, options=dict(ENCODER_OPTIONS["libx264"]))
        codec = stream.codec_context
        codec.height, codec.width = _SIZES["1080p"]
        codec.thread_type = "AUTO"
        for frame in frames:
            frame.pict_type = 0  # Let the encoder choose the frame type, not the source clip.
            clip.mux(stream.encode(frame))
        clip.mux(stream.encode())


def transcode_clip(source: Path, target: Path) -> None:
    with av.open(source) as clip:
        clip.streams.video[0].codec_context.thread_type = "AUTO"
        encode_clip(clip.decode(video=0), target)


def time_frames(directory: Path, mobileie: Path | None) -> None:
    exported = {"gcart_photo": ("gcart_photo", None), "without denoising": ("gcart_photo", 0.0)}
    exported["guard"] = "guard", None
    for name, (method, denoise) in exported.items():
        write_export(directory / f"{name}.onnx", method=method, dtype="uint8", denoise=denoise)
    for label, size in _SIZES.items():
        frames = list(generate_frames(size, _FRAMES_PER_ROUND))
        workloads: dict[str, Callable[[], object]] = {}
        frame = frames[0]
        for name, (method, denoise) in exported.items():
            stream = gcart_jax.stream(method, denoise=denoise)
            workloads[f"{label}, {name}"] = partial(stream_frames, stream, frames)
            workloads[f"{label}, {name}, ONNX"] = build_onnx_call(
                directory / f"{name}.onnx", frame[None]
            )
        if mobileie:
            planes = (frame / np.float32(255)).transpose(2, 0, 1)[None].copy()
            workloads[f"{label}, MobileIE, ONNX"] = partial(load_mobileie_network(mobileie), planes)
        time_interleaved(workloads, 9, streams=[f"{label}, {name}" for name in exported])
    (image,) = generate_frames((224, 224), 1)
    guard = gcart_jax.load_enhancer("guard")
    jax_call = partial(guard.enhance, image)
    time_interleaved(
        {
            "224, guard": jax_call,
            "224, guard, ONNX": build_onnx_call(directory / "guard.onnx", image[None]),
        },
        99,
    )


def time_clip(directory: Path, seconds: int) -> None:
    clip, enhanced, copy = (directory / f"{name}.mp4" for name in ("clip", "out", "copy"))
    encode_clip(
        map(av.VideoFrame.from_ndarray, generate_frames(_SIZES["1080p"], 30 * seconds)), clip
    )
    executable = Path(sys.executable).with_name("gcart")
    command: list[str | Path] = [executable, "enhance", clip, enhanced, "--overwrite"]
    workloads: dict[str, Callable[[], object]] = {
        "gcart enhance": partial(subprocess.run, command, check=True, capture_output=True),
        "a plain transcode": partial(transcode_clip, clip, copy),
        "the same, of our result": partial(transcode_clip, enhanced, copy),
    }
    time_interleaved({f"{seconds} s, {name}": workload for name, workload in workloads.items()}, 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mobileie", type=Path, help="Its authors' lolv1.onnx.")
    parser.add_argument("--only", choices=("frames", "clip"))
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        if arguments.only != "clip":
            time_frames(Path(directory), arguments.mobileie)
        if arguments.only != "frames":
            for seconds in _CLIP_SECONDS:
                time_clip(Path(directory), seconds)


if __name__ == "__main__":
    main()
