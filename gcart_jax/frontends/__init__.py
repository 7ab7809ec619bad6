"""Front-ends, one method per file. `base.py` is their interface, and `gcart.py` the paper's."""
