"""OpenCV's HE and CLAHE, one channel at a time as in the paper's code."""

from pathlib import Path

import cv2
import numpy as np

from benchmarks.cases import Case, Scale, get_input_shape, make_images
from benchmarks.timing import Measurement, time_repeats


def measure_enhance(case: Case, scale: Scale, directory: Path) -> Measurement:
    images = make_images(get_input_shape(case, scale), case.dtype)
    return time_repeats(lambda: equalize_channels(case.method, images), scale.repeats)


def equalize_channels(method: str, images: np.ndarray) -> np.ndarray:
    if images.dtype != np.uint8:
        return equalize_channels(method, np.rint(255 * images).astype(np.uint8)) / np.float32(255)
    apply = cv2.createCLAHE(2.0, (8, 8)).apply if method == "clahe" else cv2.equalizeHist
    enhanced = np.empty_like(images)
    for image, output in zip(images, enhanced, strict=True):
        cv2.merge([apply(channel) for channel in cv2.split(image)], output)
    return enhanced


def get_device_peak_bytes() -> None:
    return None
