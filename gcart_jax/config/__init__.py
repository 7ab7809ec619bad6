"""Config schemas and their loading. Nothing here imports JAX, so --help and errors are fast."""
