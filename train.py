"""Runs `gcart train` from a source checkout."""

import sys

from gcart_jax.cli.launch import launch

if __name__ == "__main__":
    sys.exit(launch("train"))
