"""Templates and simulated data."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist

from skshape import datasets, templates


@pytest.mark.parametrize("name", ["gaussian", "lorentzian", "moffat", "disc", "ricker"])
def test_peaks_have_height_one_at_the_centre_and_stretch_with_sigma(name):
    peak = getattr(templates, name)((8, 17), (1, 2))
    assert peak[4, 8] == peak.max() == 1
    assert_allclose(peak[4:, 8], peak[4, 8:16:2])


@pytest.mark.parametrize("ndim", [1, 2, 3])
def test_a_disc_is_flat_inside_and_half_as_high_at_its_radius(ndim):
    disc = templates.disc((41,) * ndim, 10)
    radius = np.linalg.norm(np.indices(disc.shape) - 20, axis=0)
    assert_allclose(disc[radius <= 5], 1, atol=0.01)
    assert_allclose(disc[radius == 10], 0.5, atol=1e-6)
    assert_allclose(disc[radius >= 15], 0, atol=0.01)


@pytest.mark.parametrize("shape", [(41,), (41, 41)])
def test_a_ricker_wavelet_sums_to_zero(shape):
    assert abs(templates.ricker(shape, 2).sum()) < 1e-9


@pytest.mark.parametrize(
    "make", [datasets.make_stamps, datasets.make_signal, datasets.make_image]
)
def test_the_seed_decides_the_data(make):
    assert_array_equal(make(random_state=1)[0], make(random_state=1)[0])
    assert (make(random_state=1)[0] != make(random_state=2)[0]).any()


def test_stamps_hold_sources_and_seven_kinds_of_artefact():
    _, y, kind = datasets.make_stamps(
        200, real_fraction=0.25, return_kind=True, random_state=0
    )
    assert_array_equal(y == 1, kind == "source")
    assert y.sum() == 50 and len(set(kind)) == 8


@pytest.mark.parametrize("shape", [(300,), (60, 70), (30, 30, 30)])
def test_an_image_is_the_sum_of_its_listed_spots(shape):
    image, positions, heights = datasets.make_image(shape, 20, noise=0, random_state=0)
    squared = ((np.indices(shape).T[..., None, :] - positions) ** 2).sum(axis=-1)
    assert_allclose(image, (np.exp(-squared / 2 / 1.5**2) @ heights).T, atol=1e-12)
    assert pdist(positions).min() >= 9


def test_impossible_requests_are_refused():
    with pytest.raises(ValueError, match="Only 3 peaks"):
        datasets.make_signal(100, 4)
    with pytest.raises(ValueError, match="real_fraction"):
        datasets.make_stamps(real_fraction=2)
