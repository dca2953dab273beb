"""Store a fitted model of each kind in the current format, with what it gives.

Run this once for each format version, with the oldest libraries that are allowed.
"""

import pickle
from pathlib import Path

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import Pipeline

import skshape
from skshape._base import FORMAT_VERSION
from skshape.datasets import make_moving, make_runs, make_signal, make_stamps

STORED = Path(__file__).absolute().parent / "stored"


def output(model, inputs):
    """What a model gives on the stored inputs."""
    if isinstance(model, skshape.TemplateDetector):
        table = model.detect(inputs["signal"])
        return np.column_stack([table[n] for n in table.dtype.names if n != "shape"])
    if isinstance(model, skshape.PeakFeatures):
        return model.transform(inputs["runs"])
    if isinstance(model, skshape.MovingDetector):
        table = model.detect(inputs["frames"], times=inputs["times"])
        return np.column_stack([table[n] for n in ("position_0", "probability")])
    if isinstance(model, Pipeline) and isinstance(model[0], skshape.TemplateBank):
        return model.predict_proba(inputs["stamps"][:, 10])
    if hasattr(model, "predict_proba"):
        return model.predict_proba(inputs["stamps"])
    return model.transform(inputs["stamps"])


def main():
    folder = STORED / f"format-{FORMAT_VERSION}"
    folder.mkdir(parents=True)
    X, y = make_stamps(300, random_state=0)
    signals, truths, _ = zip(
        *(make_signal(random_state=i) for i in range(9)), strict=True
    )
    inputs = {"stamps": X[:4].astype(float), "signal": signals[8]}
    inputs["stamps"][0, :3] = np.nan
    runs = make_runs(12, random_state=0)[0]
    inputs["runs"] = runs[10:]
    frames, times, _ = make_moving(random_state=0)
    inputs["frames"], inputs["times"] = frames[:, :110, :110].round(1), times
    signal_classifier = skshape.make_signal_classifier(random_state=0)
    signal_classifier.set_params(bank__n_templates=30)

    features = ["center", "max", "offset", "amplitude"]
    classifier = skshape.make_stamp_classifier(random_state=0)
    detector = skshape.TemplateDetector(5, template="learned", tolerance=5)
    models = {
        "kl.pickle": skshape.KLDivergenceTransformer(template="learned").fit(X, y),
        "bayes.pickle": skshape.BayesTemplateTransformer(features=features).fit(X),
        "features.pickle": skshape.ShapeFeatures().fit(X),
        "peaks.skops": skshape.PeakFeatures(4).fit(runs[:10]),
        "signals.skops": signal_classifier.fit(X[:, 10], y),
        "moving.skops": skshape.MovingDetector(1.5, max_speed=4, random_state=0).fit(
            frames, times=times
        ),
        "rules.pickle": skshape.TemplateDetector().fit(signals[:1]),
        "detector.pickle": detector.fit(signals[:8], truths[:8]),
        "detector.skops": clone(detector)
        .set_params(template={"bell": "gaussian", "tailing": "pulse"}, threshold=0.4)
        .fit(signals[:8], truths[:8]),
        "classifier.skops": FixedThresholdClassifier(classifier, threshold=0.5).fit(
            X, y
        ),
    }
    for name, model in models.items():
        if name.endswith(".skops"):
            skshape.io.save_model(model, folder / name)
        else:
            (folder / name).write_bytes(pickle.dumps(model))
    outputs = {name: output(model, inputs) for name, model in models.items()}
    np.savez_compressed(folder / "expected.npz", **inputs, **outputs)


if __name__ == "__main__":
    main()
