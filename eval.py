"""`gcart eval`, for a checkout."""

import sys

from gcart_jax.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["eval", *sys.argv[1:]]))
