"""
Foci in each nucleus, in two markers
====================================

Both markers are searched at once, within a mask of the nuclei. Each focus gets one row,
with its amplitude in either marker. The image is simulated.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy import ndimage

from skshape import count_by_region, detect
from skshape.plot import ChannelDisplay

rng = np.random.default_rng(0)
rows, columns = np.indices((200, 200))
nuclei, points = np.zeros((200, 200), int), np.zeros((200, 200, 2))
for label, (y, x) in enumerate([(50, 55), (55, 145), (145, 50), (150, 140)], start=1):
    nuclei[np.hypot(rows - y, columns - x) < 40] = label
    for angle in np.linspace(0, 2 * np.pi, 3 * (label - 1), endpoint=False):
        at = np.rint([y, x] + rng.uniform(15, 30) * np.r_[np.sin(angle), np.cos(angle)])
        points[*at.astype(int)] = 900, 500 * rng.binomial(1, 0.6)
glow = np.array([0, 60, 40, 80, 50])[nuclei][..., None] * [1, 0.5]
image = rng.poisson(5 + glow + ndimage.gaussian_filter(points, (1.5, 1.5, 0)))

foci = detect(image, sigma=1.5, channel_axis=-1, regions=nuclei)
is_in_both = np.all(
    [
        foci[f"amplitude_channel_{k}"] > 3 * foci[f"amplitude_error_channel_{k}"]
        for k in (0, 1)
    ],
    axis=0,
)
every, both = count_by_region(foci, nuclei), count_by_region(foci[is_in_both], nuclei)
for label, count, shared in zip(
    every["region"], every["count"], both["count"], strict=True
):
    share = f", {shared / count:.0%} of them in both markers" if count else ""
    print(f"nucleus {label}: {count} foci{share}")

ChannelDisplay.from_table(image, foci, channel_axis=-1, regions=nuclei)
plt.show()
