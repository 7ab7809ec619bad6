"""Array operations. `cpu/` holds the implementations that are tuned for XLA on a CPU."""
