"""``train`` and ``vet`` with catalogues, and with models that were made in Python."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import ColumnTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from test_cli import column, skshape  # noqa: F401

from skshape import ShapeFeatures, io, make_stamp_classifier
from skshape.datasets import make_stamps

# ruff: noqa: F811

X, y = make_stamps(200, random_state=0)


def linear():
    return make_stamp_classifier(estimator=LogisticRegression())


def is_real(text):
    return np.array(column(text, "verdict", str)) == "real"


@pytest.mark.parametrize(
    ("real", "bogus"),
    [("real", "spurious"), ("asteroid", "bogus"), ("Real", "junk"), (1.0, -1.0)],
)
def test_verdicts_follow_the_meaning_of_the_labels(skshape, real, bogus):
    np.save("a.npy", X)
    for model in (
        linear(),
        FixedThresholdClassifier(linear(), threshold=0.8, pos_label=real),
        FixedThresholdClassifier(linear(), threshold=0.8),
        FixedThresholdClassifier(
            linear(), threshold=2, response_method="decision_function"
        ),
    ):
        io.save_model(model.fit(X, np.where(y, real, bogus)), "m")
        out = skshape("vet m a.npy")
        assert_array_equal(is_real(out), model.predict(X) == real)
        assert np.mean((np.array(column(out, "probability")) > 0.5) == y) > 0.95


@pytest.mark.parametrize(
    ("real", "bogus", "positive"), [("star", "trail", None), (1, 2, None), (1, 0, 0)]
)
def test_labels_that_leave_doubt_must_be_named(skshape, real, bogus, positive):
    np.save("a.npy", X)
    model = FixedThresholdClassifier(linear(), pos_label=positive)
    io.save_model(model.fit(X, np.where(y, real, bogus)), "m")
    skshape("vet m a.npy", error=f"m: The labels are .*'{real}'.*--pos-label")
    assert np.mean(is_real(skshape(f"vet m a.npy --pos-label {real}")) == y) > 0.95


def test_a_model_that_gives_nan_writes_nothing(skshape):
    np.save("a.npy", X)
    model = linear().fit(X, y)
    model[-1].coef_[:] = np.nan
    io.save_model(model, "m")
    skshape("vet m a.npy -o out.csv", error="NaN for stamp 0")
    assert not Path("out.csv").exists()


@pytest.mark.parametrize("name", ["flux", "band"])
def test_a_catalogues_columns_are_learned_from_and_remembered(skshape, name):
    Table = pytest.importorskip("astropy.table").Table
    flux = np.ma.masked_array(10.0 ** (8 * y + np.arange(200) / 50), [1] + [0] * 199)
    noise = np.random.default_rng(0).normal(size=X.shape)
    table = Table({"cutout": noise, "flux": flux, "band": np.where(y, "g", "r")})
    table["label"], table["seeing"] = y, np.inf
    table.write("t.parquet")
    skshape(
        f"train t.parquet --with {name} seeing -o m" + " --report r" * (name == "band")
    )
    table["cutout"] = noise[::-1]
    table["band"][0] = "z"
    table.write("new.parquet")
    skshape("vet m new.parquet -o out.parquet")
    assert np.mean((Table.read("out.parquet")["verdict"] == "real") == y) > 0.95

    np.save("a.npy", X)
    skshape("vet m a.npy", error=f"a.npy: The model needs .*'{name}'")
    skshape("train t.parquet --with label -o m", error="holds the labels")
    skshape("train t.parquet --with mag -o m", error=r"\['mag'\].*'flux'")


@pytest.mark.parametrize("chosen", ["b", ["b", "a"]])
def test_a_column_transformer_from_python_finds_its_columns(skshape, chosen):
    frame = pytest.importorskip("pandas").DataFrame(
        {"mag": y + np.arange(200) / 99, "a": list(X[::-1]), "b": list(X), "id": 0}
    )
    parts = [("shape", ShapeFeatures(), chosen), ("own", "passthrough", [0])]
    model = linear().set_params(features=ColumnTransformer(parts)).fit(frame, y)
    io.save_model(model, "m")
    np.savez("t.npz", a=X[::-1], b=X, mag=frame["mag"])
    found = column(skshape("vet m t.npz --n-jobs 2"), "probability")
    assert_allclose(found, model.predict_proba(frame)[:, 1], rtol=1e-5)


def test_artefacts_alone_train_a_model(skshape):
    np.save("bogus.npy", make_stamps(300, real_fraction=0, random_state=1)[0])
    out = skshape("train --bogus bogus.npy --recall 0.95 --report r.html -o m")
    assert "300 real and 300 bogus" in out and "injected" in out
    np.save("a.npy", X)
    verdicts = is_real(skshape("vet m a.npy"))
    assert verdicts[y == 1].mean() > 0.95 and verdicts[y == 0].mean() < 0.3

    np.savez("a.npz", X=X, label=0 * y, mag=y)
    skshape("train a.npz -o m", error="All labels are 0.*--bogus")
    skshape("train --bogus a.npz --with mag -o m", error="--with needs --real")
