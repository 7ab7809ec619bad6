"""The training loop, and the workflow that fills a run directory."""
