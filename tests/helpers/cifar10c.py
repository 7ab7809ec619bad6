"""A small directory in the format of CIFAR-10-C."""

import numpy as np


def write_cifar10c(directory, accuracies, row_count=25):
    """Write one file for each corruption in `accuracies`, a mapping to fractions from 0 to 1.

    In that fraction of the images, every pixel value equals the label.
    """
    directory.mkdir()
    labels = np.arange(row_count) % 3
    np.save(directory / "labels.npy", labels.astype(np.uint8))
    for name, accuracy in accuracies.items():
        values = np.where(np.arange(row_count) % 5 < 5 * accuracy, labels, (labels + 1) % 3)
        np.save(directory / f"{name}.npy", np.tile(values.astype("u1"), (3, 12, 8, 1)).T.copy())
    return directory
