"""Front-end inference on images of any size, in tiles of a few fixed shapes.

`runner.py` is the entry point, `tiler.py` the interface, and each kind of front-end has a subclass.
"""
