"""
Stars and galaxies
==================

A corner of the Hubble Deep Field (NASA; from scikit-image's data). Each source gets a
flux with its error, a width and an elongation. What the fit leaves shows how far to
trust them.
"""

import matplotlib.pyplot as plt
import pandas as pd
import skimage.data

from skshape import detect
from skshape.plot import PeakFitDisplay

image = skimage.data.hubble_deep_field()[:200, :260].mean(axis=2)
table = pd.DataFrame(detect(image, sigma=1.5))
columns = ["position_0", "position_1", "area", "area_error", "sigma", "elongation"]
print(f"{len(table)} sources. The brightest:")
print(table.nlargest(5, "area")[columns].round(1).to_string(index=False))

PeakFitDisplay.from_data(image, 1.5)
plt.show()
