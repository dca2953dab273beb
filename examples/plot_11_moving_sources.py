"""
Asteroids that no frame shows
=============================

Twelve drifting frames of a star field hold five moving sources, each too faint to
be listed in one frame. Their sums along the right tracks are plain.
"""

import matplotlib.pyplot as plt

from skshape import detect_moving
from skshape.datasets import make_moving
from skshape.plot import TrackDisplay

frames, times, _ = make_moving(snr=(9, 14), random_state=3)
table, model = detect_moving(frames, 1.5, times=times, max_speed=4, return_model=True)
print(table[["position_0", "position_1", "velocity_0", "velocity_1", "snr"]])

TrackDisplay(table, model).plot()
plt.show()
