"""
Areas in a chromatogram
=======================

Tailing peaks on a drifting baseline, two of which overlap. With the minutes as the
``coordinate``, widths and areas are in minutes too.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.stats import exponnorm

from skshape import detect
from skshape.plot import PeakFitDisplay

minutes = np.linspace(0, 12, 2400)
starts, areas = [2, 4.5, 4.9, 8, 10], [10, 25, 12, 2, 15]
peaks = exponnorm.pdf(minutes[:, None], 1.2, starts, 0.05) @ areas
baseline = 5 + 3 * np.sin(minutes / 4)
signal = np.random.default_rng(0).normal(baseline + peaks, 0.3)

table = pd.DataFrame(detect(signal, sigma=0.06, coordinate=minutes))
table = table.sort_values("coordinate")
print("true areas:", areas)
print(table[["coordinate", "area", "area_error", "is_blended"]].round(2))

PeakFitDisplay.from_data(signal, 0.06, coordinate=minutes, coordinate_label="minutes")
plt.show()
