"""
Learning which peaks you want
=============================

Only the narrow peaks are wanted here, and the wide ones are as high. No threshold can
part them, but a detector that has seen two labelled signals can.
"""

import matplotlib.pyplot as plt
import numpy as np

from skshape import TemplateDetector
from skshape.plot import MatchDisplay
from skshape.templates import gaussian

rng = np.random.default_rng(0)
signals, wanted = [], []
for _ in range(3):
    widths = rng.choice([4, 9], 30)
    peaks = [rng.uniform(6, 12) * gaussian(150, width) for width in widths]
    signals.append(rng.normal(np.concatenate(peaks)))
    wanted.append(np.arange(75, 4500, 150)[widths == 4])

detector = TemplateDetector(sigma=4, tolerance=4).fit(signals[:2])
print(f"F1 without labels: {detector.score(signals[2:], wanted[2:]):.2f}")
MatchDisplay.from_estimator(detector, signals[2], wanted[2])

# %%
detector.fit(signals[:2], wanted[:2])
print(f"F1 with labels: {detector.score(signals[2:], wanted[2:]):.2f}")
MatchDisplay.from_estimator(detector, signals[2], wanted[2])
plt.show()
