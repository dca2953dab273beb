"""What `TemplateDetector` makes of each kind of labels, and its cross-validation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skshape import TemplateDetector, cross_validate_detector, plot
from skshape.datasets import make_image, make_signal
from skshape.templates import gaussian

from helpers import field


def test_scattered_clicks_are_a_sample_and_lose_no_peak():
    image, spots, _ = make_image((400, 400), 125, amplitude=(8, 20), random_state=0)
    with pytest.warns(UserWarning, match="look like a sample"):
        detector = TemplateDetector(1.5, tolerance=2).fit([image], [spots[:10]])
    assert detector.is_partly_labelled_
    assert detector.score([image], [spots]) > 0.95


def test_clicks_on_a_kind_of_their_own_are_no_sample():
    image, bright = field(0)
    detector = TemplateDetector(1.5, tolerance=2).fit([image], [bright])
    assert not detector.is_partly_labelled_
    new, truth = field(1)
    assert detector.score([new], [truth]) > 0.95


@pytest.mark.parametrize("n_true", [0, 6])
def test_rejected_positions_teach_it_and_nothing_else_counts_as_false(n_true):
    def signal(seed):
        """Narrow and wide peaks in turn, and where each kind is."""
        rng, at = np.random.default_rng(seed), np.arange(75, 6000, 150)
        peaks = [rng.uniform(8, 14) * gaussian(150, width) for width in [4, 9] * 20]
        return rng.normal(np.concatenate(peaks)), at[::2], at[1::2]

    (data, narrow, wide), (new, truth, _) = signal(0), signal(1)
    detector = TemplateDetector(4, tolerance=4)
    assert detector.fit([data]).score([new], [truth]) < 0.7
    detector.fit([data], [narrow[:n_true]], rejected=[wide[:12]])
    assert detector.score([new], [truth]) > 0.9


def test_it_learns_a_height_in_the_units_of_the_data():
    """The noise differs so much that no ratio to it tells the wanted peaks."""

    def record(seed, noise):
        rng, at = np.random.default_rng(seed), np.arange(50, 6000, 100)
        heights = rng.uniform(*((4, 14) if seed % 2 else (7, 30)), len(at))
        peaks = np.concatenate([height * gaussian(100, 4) for height in heights])
        return rng.normal(peaks, noise), at[heights > 10]

    X, y = zip(*map(record, range(8), [0.1, 0.5, 0.5, 0.1] * 2), strict=True)
    detector = TemplateDetector(4, tolerance=3).fit(X[:4], y[:4])
    assert detector.score(X[4:], y[4:]) > 0.93


def test_cross_validation_gives_what_held_out_detectors_find():
    made = [make_signal(amplitude=(1, 3), random_state=seed) for seed in range(2)]
    X, y, _ = zip(*made, strict=True)
    result = cross_validate_detector(TemplateDetector(5, tolerance=5), X, y)
    assert (result.n_folds, result.split) == (2, "whole records")
    for k in (0, 1):
        other = TemplateDetector(5, tolerance=5).fit([X[1 - k]], [y[1 - k]])
        listed = np.concatenate([result.hits[k], result.false[k]])
        assert_allclose(np.sort(listed), np.sort(other.predict([X[k]])[0]))
        assert len(result.hits[k]) + len(result.misses[k]) == len(y[k])
    n_hits = sum(map(len, result.hits))
    assert result.recall == n_hits / sum(map(len, y))


def test_cross_validation_passes_on_the_warnings_of_its_fits():
    image, spots, _ = make_image((400, 400), 125, amplitude=(8, 20), random_state=0)
    detector = TemplateDetector(1.5, tolerance=2)
    with pytest.warns(UserWarning, match="look like a sample"):
        cross_validate_detector(detector, [image], [spots[:15]])


@pytest.mark.parametrize("ndim", [1, 2, 3])
def test_the_display_marks_hits_misses_and_false_rows(ndim):
    shape = [(300,), (60, 60), (30, 30, 30)][ndim - 1]
    hit, false, miss = (np.multiply(shape, share) // 1 for share in (0.5, 0.2, 0.8))
    data = np.random.default_rng(0).normal(size=shape)
    for centre in (hit, false):
        distances = np.moveaxis(np.indices(shape), 0, -1) - centre
        data += 20 * np.exp(-(distances**2).sum(axis=-1) / 8)
    detector = TemplateDetector(2, tolerance=2).fit([data])
    display = plot.MatchDisplay.from_estimator(detector, data, [hit, miss])
    assert_allclose([display.hits, display.false], [[hit], [false]], atol=0.3)
    assert_array_equal(display.misses, [miss])
    legend = [text.get_text() for text in display.ax_.get_legend().get_texts()]
    assert legend == ["hits: 1", "misses: 1", "false: 1"]
