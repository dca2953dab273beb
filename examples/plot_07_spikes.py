"""
Spikes of a neuron
==================

A real recording of a membrane's potential, from Matplotlib's sample data. Many small
bumps in it are more than noise, and ``min_amplitude="auto"`` keeps only the tall
population.
"""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.cbook import get_sample_data

from skshape import detect

trace = np.fromfile(get_sample_data("membrane.dat", asfileobj=False), np.float32)
spikes = detect(trace, sigma=3, min_amplitude="auto", min_distance=15)
intervals = np.diff(np.sort(spikes["position_0"]))
print(f"{len(spikes)} spikes, usually {np.median(intervals):.0f} samples apart")

at = spikes["position_0"].round().astype(int)
_, ax = plt.subplots(figsize=(9, 3), layout="constrained")
ax.plot(trace, color="0.3", linewidth=0.6)
ax.plot(at, trace[at], "r.")
ax.set(xlabel="sample", ylabel="potential")
plt.show()
