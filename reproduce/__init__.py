"""The experiments behind the docs' accuracy tables, and their records under `results/`."""
