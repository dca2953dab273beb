"""Sources injected into a survey's own stamps."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import gaussian_filter

from skshape.datasets import inject_sources, make_stamps
from skshape.templates import gaussian

NOISE = np.random.default_rng(0).normal(size=(60, 41, 41))


def amplitudes(stamps, template=None):
    template = gaussian(stamps.shape[-2:], 1.4) if template is None else template
    return np.tensordot(stamps, template / np.linalg.norm(template), template.ndim)


@pytest.mark.parametrize("blur", [0, 1])
def test_snr_is_what_a_matched_filter_measures_in_any_noise(blur):
    sky = gaussian_filter(NOISE, (0, blur, blur), mode="wrap")
    noise = np.std([amplitudes(np.roll(sky, k, 1)) for k in range(0, 41, 4)])
    found = amplitudes(inject_sources(sky, snr=20, random_state=0)) / noise
    assert np.median(found) == pytest.approx(20, rel=0.08)


def test_faint_sources_are_commonest_and_go_to_clean_sky():
    sky = NOISE.copy()
    sky[30:, 2:6] += 5
    found = amplitudes(inject_sources(sky, snr=(4, 400), random_state=0))
    assert 9 < np.median(found) < 18 and found.max() > 150
    assert np.median(found[:30]) < np.median(found[30:]) / 1.5


def test_an_artefact_makes_way_for_the_source():
    dipole = 50 * (gaussian((41, 41), 1.4) - np.roll(gaussian((41, 41), 1.4), 3, 0))
    assert inject_sources(NOISE + dipole, snr=10, random_state=0).min() > -6
    hot = NOISE + 12 * (gaussian((41, 41), 1.4) == 1)
    assert inject_sources(hot, snr=5, random_state=0).max() < 8


def test_the_surveys_own_marks_are_kept_and_the_input_is_untouched():
    sky = (0.25 * (8 * NOISE).round() + 100).astype("f4")
    sky[:, :5], sky[:, 19, 21], sky[:, 30, 30], sky[0] = 0, np.nan, 3.4e38, np.nan
    before = sky.copy()
    sources = inject_sources(sky, snr=(5, 50), random_state=0)
    assert_array_equal(sky, before)
    assert_array_equal(np.isnan(sources), np.isnan(sky))
    assert sources.dtype == "f4" and not np.nan_to_num(sources % 0.25).any()
    assert not sources[1:, :5].any() and np.all(sources[1:, 30, 30] == sky[1, 30, 30])
    assert 102 < np.median(sources[1:, 20, 20]) < 120


@pytest.mark.parametrize("factor", [2.0**-600, 2.0**600])
def test_units_do_not_matter(factor):
    expected = inject_sources(NOISE[:9], random_state=0)
    found = inject_sources(NOISE[:9] * factor, random_state=0) / factor
    assert_allclose(found, expected, atol=1e-9)


def test_the_channel_of_the_candidates_always_gets_the_source():
    sky = NOISE.reshape(30, 2, 41, 41).copy()
    sky[:, 1] += 2 * gaussian((41, 41), 1.4)
    sources = inject_sources(sky, snr=30, random_state=0)
    assert amplitudes(sources[:, 1]).min() > 20 and amplitudes(sources[:, 0]).min() < 3
    last = inject_sources(np.moveaxis(sky, 1, -1), snr=30, random_state=0)
    assert_allclose(np.moveaxis(last, -1, 1), sources, atol=1e-9)


def test_flat_rows_give_flat_rows():
    X, _ = make_stamps(9, random_state=0)
    rows = inject_sources(X.reshape(9, 441), random_state=0)
    assert_array_equal(rows, inject_sources(X, random_state=0).reshape(9, 441))
    assert inject_sources(X[:0]).shape == (0, 21, 21)


@pytest.mark.parametrize(
    ("shape", "sigma"), [((90,), 3), ((20, 31), (1, 3)), ((9, 15, 15), 1.2)]
)
@pytest.mark.parametrize("as_array", [False, True])
def test_sources_have_the_templates_shape_on_any_axes(shape, sigma, as_array):
    template = gaussian(shape, sigma)
    sources = inject_sources(
        np.zeros((30, *shape)),
        template if as_array else "gaussian",
        sigma=sigma,
        snr=100,
        random_state=0,
    )
    assert np.corrcoef(sources.mean(axis=0).ravel(), template.ravel())[0, 1] > 0.98


@pytest.mark.parametrize(
    "options", [{"snr": (9, 3)}, {"snr": 0}, {"sigma": -1}, {"template": "learned"}]
)
def test_a_bad_argument_is_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        inject_sources(NOISE, **options)
