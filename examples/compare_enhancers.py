"""Degrade three photos, and plot the outputs of the default enhancer and two others.

python examples/compare_enhancers.py docs/images/enhancers.jpg
"""

import sys

import numpy as np
import skimage.data
from matplotlib.figure import Figure
from skimage.filters import gaussian

import gcart_jax

rocket = skimage.data.rocket()
man = np.dstack([skimage.data.camera()[:342] / 255] * 3)
shade_mask = gaussian(man.mean(-1) < 0.55, sigma=1)[..., None]
photos = {
    "Night: three stops under": gcart_jax.corrupt(rocket, "underexposure", severity=2),
    "Backlit: the subject in shade": np.float32(np.sqrt(man) * (1 - 0.72 * shade_mask)),
    "Overexposed: 1.5 stops over": gcart_jax.corrupt(skimage.data.chelsea(), "overexposure", 3),
}
figure = Figure((14, 7.8), layout="constrained")
for row, (degradation, photo) in zip(figure.subplots(3, 4), photos.items(), strict=True):
    is_backlit = degradation.startswith("Backlit")
    default_title = "gcart_photo --shadows 1" if is_backlit else "gcart_photo, the default"
    images = {
        degradation: photo,
        default_title: gcart_jax.enhance(photo, shadows=1 if is_backlit else None),
        "Lantern": gcart_jax.enhance(photo, "lantern"),
        "CONE": gcart_jax.enhance(photo, "cone"),
    }
    for axes, (title, image) in zip(row, images.items(), strict=True):
        axes.imshow(image.clip(0, 1))
        axes.set_title(title)
        axes.set_axis_off()
figure.savefig(sys.argv[1], dpi=110, pil_kwargs={"quality": 85})
