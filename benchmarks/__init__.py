"""Times this package against PyTorch and OpenCV. Run `python -m benchmarks --help`."""
