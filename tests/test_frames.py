"""``detect(frames=True)``."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skshape import detect
from skshape._detection.records import driver
from skshape.datasets import make_image, make_runs

MOVIE = np.array([make_image((48, 56), k, random_state=k)[0] for k in (3, 0, 5, 2)])


def assert_same_rows(actual, expected):
    """Within the rounding of float32, which depends on the size of a stack."""
    for name in expected.dtype.names:
        assert_allclose(actual[name], expected[name], rtol=1e-4, atol=1e-4)


def test_each_frame_gives_what_it_gives_alone():
    noise = np.array([1.0, 2, 1, 1])[:, None, None]
    table, model = detect(
        MOVIE, 1.5, noise=noise, frames=True, return_model=True, n_jobs=2
    )
    assert table.dtype.names[0] == "frame" and len(table) == 10
    for k, frame in enumerate(MOVIE):
        alone, own = detect(frame, 1.5, noise=noise[k], return_model=True)
        assert_same_rows(table[table["frame"] == k], alone)
        assert_allclose(model.baseline[k], own.baseline, atol=1e-4)


def test_a_memory_map_and_a_dask_array_give_the_same_and_a_chunk_is_read_once(
    monkeypatch,
):
    da = pytest.importorskip("dask.array")
    expected, reads = detect(MOVIE, 1.5, frames=True), []
    np.save("movie.npy", MOVIE)
    assert_array_equal(detect(np.load("movie.npy", "r"), 1.5, frames=True), expected)

    def read(chunk):
        reads.append(len(chunk))
        return chunk

    lazy = da.from_array(MOVIE, (2, 48, 56)).map_blocks(read, meta=MOVIE[:0])
    monkeypatch.setattr(driver, "STACK_SIZE", MOVIE[:2].size)
    assert_same_rows(detect(lazy, 1.5, frames=True), expected)
    assert reads == [2, 2]


def test_signals_may_each_have_their_own_coordinate():
    X, _, positions = make_runs(
        2, n_peaks=3, drift=0, stretch=0, absent=0, random_state=0
    )
    coordinate = np.add.outer([0, 500], np.arange(1000))
    table = detect(X, coordinate=coordinate, frames=True, false_alarms=1e-3)
    assert_allclose(table["coordinate"], np.r_[positions, positions + 500], atol=1)


@pytest.mark.parametrize(
    ("data", "value", "message"),
    [
        (np.zeros(50), True, "needs a stack"),
        (MOVIE[:0], True, "no frames"),
        (MOVIE, "yes", "True or False"),
    ],
)
def test_bad_frames_are_named(data, value, message):
    with pytest.raises(ValueError, match=message):
        detect(data, 1.5, frames=value)
