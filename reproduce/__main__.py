"""Run an experiment, save each finished run under results/, and print the table."""

import sys

from gcart_jax.cli.launch import launch, restart_with_allocator_settings
from reproduce.command import main

restart_with_allocator_settings()
sys.exit(launch(run_command=main))
