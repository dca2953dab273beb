"""`TemplateBank`, and the classifier of signals."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge
from sklearn.metrics import log_loss
from test_cli import column, skshape  # noqa: F401

from skshape import TemplateBank, make_signal_classifier, scan
from skshape._signals.bank import MOST_ALIKE
from skshape.plot import TemplateDisplay
from skshape.signals import RidgeSoftmax
from skshape.templates import gaussian, pulse, ricker

# ruff: noqa: F811

NAMES = np.array(["bell", "hat", "pulse"])


def signals(count, seed=0, height=6):
    """One of three shapes at a random place, and its name."""
    rng, y = np.random.default_rng(seed), np.arange(count) % 3
    shapes = np.array([gaussian(120, 4), ricker(120, 4), pulse(120, 4)])
    clean = [np.roll(shapes[k], rng.integers(-30, 30)) for k in y]
    return rng.normal(height * np.array(clean)), NAMES[y]


X, Y = signals(60)
NEW, TRUE = signals(90, seed=1)


@pytest.fixture(scope="module")
def model():
    return make_signal_classifier(random_state=0).fit(X, Y)


@pytest.mark.parametrize(("length", "width"), [(40, 5), (150, 11), (1300, 8)])
def test_each_summary_is_that_of_scan_and_of_the_plain_formulas(length, width):
    rng = np.random.default_rng(length)
    train, (new,) = np.split(rng.normal(size=(5, length)).cumsum(axis=1), [4])
    bank = TemplateBank(12, width=width, random_state=0).fit(train)
    found = bank.transform([new]).reshape(6, -1).T
    for k, template in enumerate(bank.templates_.astype(float)):
        values = (np.diff(new) if bank.are_differenced_[k] else new) / bank.units_[0]
        taps = bank.strides_[k] * np.arange(width)
        windows = values[np.arange(len(values) - taps[-1])[:, None] + taps]
        scores = scan(windows.ravel(), template)[width // 2 :: width]
        amplitudes, best = windows @ template, scores.argmax()
        r = amplitudes / windows.std(axis=1) / width**0.5
        over = amplitudes - bank.bars_[k, 1]
        expected = [scores[best], (best + 0.5) / len(r), amplitudes[best]]
        expected += [np.mean(r > bank.bars_[k, 0]), np.mean(over > 0)]
        expected += [np.sqrt(over.clip(0).mean())]
        first = 0 if r[best] < MOST_ALIKE else 1
        assert_allclose(found[k, first:], expected[first:], rtol=2e-3, atol=2e-3)


def test_three_shapes_are_told_apart_with_honest_probabilities(model):
    assert model.score(NEW, TRUE) > 0.9
    faint = make_signal_classifier(random_state=0).fit(*signals(60, height=2))
    new, true = signals(300, seed=2, height=2)
    surest = faint.predict_proba(new).max(axis=1)
    assert surest.mean() == pytest.approx(faint.score(new, true), abs=0.12)
    assert log_loss(true, faint.predict_proba(new)) < np.log(3)


@pytest.mark.parametrize("change", [lambda x: x + 1e8, lambda x: x * 1e-30])
def test_offsets_and_units_do_not_matter(model, change):
    other = make_signal_classifier(random_state=0).fit(change(X), Y)
    assert_allclose(
        other.predict_proba(change(NEW)), model.predict_proba(NEW), atol=0.02
    )


def test_padding_changes_nothing_and_gaps_little(model):
    bank = TemplateBank(50, random_state=0).fit(X)
    before, after = (
        np.pad(NEW[:3, :90], ((0, 0), p), constant_values=np.nan)
        for p in [(30, 0), (0, 30)]
    )
    assert_allclose(bank.transform(before), bank.transform(after), atol=1e-3)
    holed = np.where(np.random.default_rng(0).random(NEW.shape) < 0.1, np.nan, NEW)
    assert model.score(holed, TRUE) > 0.85
    assert np.isfinite(model.predict_proba(np.full((1, 120), np.nan))).all()


@pytest.mark.parametrize("axis", [1, -1])
def test_one_channel_of_three_is_enough(axis):
    def with_noise(values):
        noise = np.random.default_rng(len(values)).normal(0, 1e3, values.shape)
        return np.stack([noise, values, 0 * values], axis)

    model = make_signal_classifier(channel_axis=axis, random_state=0)
    assert model.fit(with_noise(X), Y).score(with_noise(NEW), TRUE) > 0.85
    with pytest.raises(ValueError, match="channel_axis"):
        TemplateBank().fit(with_noise(X))


def test_threads_dask_and_a_pickle_give_the_same(model):
    da, bank = pytest.importorskip("dask.array"), pickle.loads(pickle.dumps(model[0]))
    expected = model[0].transform(NEW)
    assert_array_equal(bank.set_params(n_jobs=2).transform(NEW), expected)
    assert_array_equal(bank.transform(da.from_array(NEW, (20, 50))).compute(), expected)


def test_the_display_draws_each_template_where_it_fits(model):
    display = TemplateDisplay.from_estimator(model, NEW[1], n_templates=6)
    assert display.label == "hat" and len(display.matches) == 6
    for match in display.matches:
        data = np.diff(NEW[1]) if match.is_differenced else NEW[1]
        left = data[match.points] - match.fit
        assert match.weight > 0 and abs(left @ match.fit) < 1e-3 < left.std()


def test_the_command_line_trains_on_a_table_and_vets_another(skshape):
    pd = pytest.importorskip("pandas")
    for name, values, labels in ("a.csv", X, Y), ("b.csv", NEW, TRUE):
        table = pd.DataFrame(values).add_prefix("t").assign(kind=labels)
        table.to_csv(name, index=False)
    skshape("train a.csv --signals -o m.skops", error="--labels")
    assert "pulse" in skshape("train a.csv --signals --labels kind -o m.skops")
    out = skshape("vet m.skops b.csv")
    assert column(out, "kind", str) == TRUE.tolist()
    assert np.mean(column(out, "verdict", str) == TRUE) > 0.9
    assert np.mean(column(out, "probability_hat")) == pytest.approx(1 / 3, abs=0.1)
    pd.DataFrame(NEW[:, :-3]).add_prefix("t").to_csv("short.csv", index=False)
    assert (
        np.mean(column(skshape("vet m.skops short.csv"), "verdict", str) == TRUE) > 0.8
    )


def test_a_signal_without_values_is_named():
    new = NEW[:5].copy()
    new[1, :4] = new[3] = np.nan
    with pytest.warns(UserWarning, match="1 signal.* row 3"):
        TemplateBank(20).fit(X).transform(new)


def test_many_samples_are_all_fitted_with_the_penalty_that_some_chose(monkeypatch):
    monkeypatch.setattr("skshape.signals._MOST_LEFT_OUT", 100)
    X = np.random.default_rng(0).uniform(-2, 2, (600, 40))
    X = X[X[:, 0].argsort()]  # so that the first rows are all of one class
    y = X[:, 0] > 0
    model = RidgeSoftmax().fit(X, y)
    plain = Ridge(model.alpha_).fit(X, np.where(y, 1, -1)).coef_
    assert_allclose(model.coef_[1] / model.coef_[1, 0], plain / plain[0], atol=1e-9)
