"""Enhance a camera's frames in real time. As a script, it shows camera 0 with opencv-python."""

from collections.abc import Iterable, Iterator

import numpy as np

import gcart_jax


def enhance_frames(frames: Iterable[np.ndarray], fps: float = 30) -> Iterator[np.ndarray]:
    """Enhance OpenCV's BGR frames. The stream takes and returns RGB."""
    stream = gcart_jax.stream(fps=fps)
    for frame in frames:
        yield stream(frame[..., ::-1])[..., ::-1]


def read_frames(camera_index: int) -> Iterator[np.ndarray]:
    capture = cv2.VideoCapture(camera_index)
    while True:
        has_frame, frame = capture.read()
        if not has_frame:
            return
        yield frame


if __name__ == "__main__":
    import cv2

    for enhanced_frame in enhance_frames(read_frames(0)):
        cv2.imshow("Press any key to stop", enhanced_frame)
        if cv2.waitKey(1) != -1:
            break
