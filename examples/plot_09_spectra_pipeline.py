"""
From spectra into a Pipeline
============================

The peaks of these simulated runs drift, and some are absent. ``PeakFeatures`` aligns
the runs and measures each peak in each, inside the cross-validation.
"""

import matplotlib.pyplot as plt
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from skshape import PeakFeatures
from skshape.datasets import make_runs
from skshape.plot import AlignmentDisplay

X, areas, _ = make_runs(60, random_state=0)
amount = areas[:, areas.mean(axis=0).argmin()]  # of the smallest peak

models = {
    "PeakFeatures and ridge": make_pipeline(PeakFeatures(sigma=4), RidgeCV()),
    "PLS on the raw points": PLSRegression(10),
}
for name, model in models.items():
    print(f"{name}: R2 {cross_val_score(model, X, amount, cv=3).mean():.2f}")

AlignmentDisplay.from_estimator(PeakFeatures(sigma=4).fit(X), X)
plt.show()
