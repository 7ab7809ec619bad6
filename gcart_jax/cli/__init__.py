"""The `gcart` command: one module per subcommand, each with `add_arguments` and `run`.

A subcommand imports JAX only after it validates its arguments, so --help and usage errors are fast.
"""
