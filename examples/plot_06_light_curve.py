"""
Flares in a light curve
=======================

Observations come at uneven times, with gaps and error bars. None of that needs
resampling. The template ``"pulse"`` rises quickly and falls slowly.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.stats import exponnorm

from skshape import detect

rng = np.random.default_rng(0)
days = np.r_[rng.uniform(0, 40, 500), rng.uniform(55, 100, 500)]
errors = rng.uniform(0.5, 2, len(days))
flares = exponnorm.pdf(days[:, None], 4, [12, 30, 78], 0.3) @ [30, 12, 20]
flux = rng.normal(100 + flares, errors)

table = detect(flux, 0.3, template="pulse", noise=errors, coordinate=days)
print(pd.DataFrame(table)[["coordinate", "error_0", "amplitude", "snr"]].round(2))

_, ax = plt.subplots(figsize=(9, 3), layout="constrained")
ax.errorbar(days, flux, errors, fmt=".", color="0.4", markersize=2, linewidth=0.3)
ax.plot(table["coordinate"], table["baseline"] + table["amplitude"] + 4, "rv")
ax.set(xlabel="day", ylabel="flux")
plt.show()
