"""A front-end's tone mapping for one photo, as a .cube lookup table for video and photo editors."""

import numpy as np

from gcart_jax.enhancement.enhancer import Enhancer
from gcart_jax.image_io.photo import Photo

_LUT_1D_SIZE = 1021  # 4 x 255 + 1, so that every 8-bit level falls exactly on an entry.
_LUT_3D_SIZE = 65  # The maximum of many editors. A dark photo's steep curve needs this resolution.


def build_cube_lut(enhancer: Enhancer, photo: Photo, lut: str) -> str:
    """Return the text of a .cube file with the curves that `enhancer` fits to `photo`.

    Args:
        enhancer: A front-end with global curves.
        photo: The photo to fit the curves to.
        lut: `1d` for one curve per channel, or `3d` for a color grid in which red varies fastest.

    Raises:
        GcartError: If the front-end has no global curve.
    """
    if lut == "3d":
        size_line = f"LUT_3D_SIZE {_LUT_3D_SIZE}"
        colors = np.indices((_LUT_3D_SIZE,) * 3)[::-1] / (_LUT_3D_SIZE - 1)
    else:
        size_line = f"LUT_1D_SIZE {_LUT_1D_SIZE}"
        colors = np.tile(np.linspace(0, 1, _LUT_1D_SIZE), (3, 1))
    mapped = enhancer.map_colors(colors.reshape(3, -1), photo.to_srgb(), photo.mask).clip(0, 1)
    rows = ("{:.6f} {:.6f} {:.6f}".format(*row) for row in mapped.T.tolist())
    return "\n".join([f'TITLE "{enhancer.config.kind}"', size_line, *rows, ""])
