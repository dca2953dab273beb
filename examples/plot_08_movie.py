"""
Bleaching steps in a movie
==========================

Find the spots in the first frames, measure them in every frame, and search each trace
for steps. Each simulated spot has two dyes, which bleach at different times.
"""

import matplotlib.pyplot as plt
import numpy as np

from skshape import detect, measure

centres = np.array([[15, 20], [20, 48], [45, 30]])
bleached_at = np.array([[20, 70], [35, 55], [60, 100]])
rows, columns = np.indices((64, 64))
spots = [np.exp(-((rows - y) ** 2 + (columns - x) ** 2) / 4.5) for y, x in centres]
n_dyes = (np.arange(120)[:, None, None] < bleached_at).sum(axis=2)
movie = np.random.default_rng(0).normal(np.tensordot(6 * n_dyes, spots, 1))

places = detect(movie[:10].mean(axis=0), sigma=1.5)
traces = measure(movie, places)["amplitude"].T
steps = detect(traces, template="step", sign="negative", frames=True)

_, axes = plt.subplots(len(traces), sharex=True, figsize=(7, 4), layout="constrained")
for spot, (ax, trace) in enumerate(zip(axes, traces, strict=True)):
    times = np.sort(steps["position_0"][steps["frame"] == spot])
    print(f"spot {spot} bleaches at", times.round(1))
    ax.plot(trace, color="0.3")
    ax.vlines(times, trace.min(), trace.max(), "red")
axes[-1].set_xlabel("frame")
plt.show()
