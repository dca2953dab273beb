"""The classifier of signals beside aeon's MiniRocket, and how its time grows.

aeon pins an older numba, so `accuracy` may need an environment of its own.
"""

from functools import partial

import numpy as np

from skshape import TemplateBank, make_signal_classifier

from common import publish, real_data, run_parts, table, timed


def accuracy(seeds=3):
    from aeon.classification.convolution_based import MiniRocketClassifier

    sets, rows = list(real_data("series/*.npz").values()), []

    def score(model, data, shaped):
        model.fit(shaped(data["X"]), data["y"])
        return model.score(shaped(data["X_test"]), data["y_test"])

    for name, make, shaped in [
        ("`make_signal_classifier()`", make_signal_classifier, np.asarray),
        ("MiniRocket", MiniRocketClassifier, lambda X: X[:, None].astype(float)),
    ]:
        score(make(), sets[0], shaped)  # compiles
        calls = [
            partial(score, make(random_state=seed), data, shaped)
            for seed in range(seeds)
            for data in sets
        ]
        mean, seconds = np.mean([timed(call) for call in calls], axis=0)
        rows.append([name, f"{mean:.3f}", f"{seconds:.2f}"])
    header = [f"{len(sets)} sets, {seeds} seeds", "mean accuracy", "seconds a set"]
    publish("accuracy.md", "signals", table(header, rows))


def growth():
    rng, rows = np.random.default_rng(0), []
    for shape in (50, 100), (5000, 100), (20_000, 100), (200, 1000), (200, 10_000):
        X, y = rng.standard_normal(shape, "f4"), rng.integers(3, size=shape[0])
        calls = TemplateBank().fit_transform, make_signal_classifier().fit
        seconds = [f"{timed(partial(call, X, y))[1]:.2f}" for call in calls]
        rows.append([f"{shape[0]:,} of {shape[1]:,}", *seconds])
    header = ["seconds for signals", "`TemplateBank`", "fitting the classifier"]
    publish("performance.md", "signals", table(header, rows[1:]))


if __name__ == "__main__":
    run_parts(accuracy, growth)
