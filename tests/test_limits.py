"""Sizes that cannot be meant are refused at once, and those that can are not."""

import tracemalloc

import numpy as np
import pytest

from skshape import TemplateDetector, cut_stamps, detect, scan
from skshape.templates import gaussian

SHAPES = pytest.mark.parametrize(
    "shape", [(1000,), (64, 64), (20, 20, 20)], ids=["signal", "image", "volume"]
)
ABSURD = pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sigma": 1e9}, "sigma .* too wide .* in samples"),
        ({"scales": [1, 1e6]}, r"scales reaches 1e\+06.* multiples of sigma"),
        ({"scales": [1, 1e300]}, "scales reaches"),
        ({"scales": [1, 1e6], "width": 9}, "scales reaches"),
        ({"scales": np.linspace(1, 2, 1000)}, "scales has 1000 values.* a few"),
        ({"width": 10**9}, "width=1000000000 is far larger.* 8 sigma"),
        ({"width": 10**30}, "width=10* is far larger"),
    ],
)


def noise(shape):
    return np.random.default_rng(0).normal(size=shape)


@SHAPES
@ABSURD
def test_an_absurd_size_is_explained_before_memory_is_taken(shape, options, message):
    data = noise(shape)
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=message):
            detect(data, **{"sigma": 2} | options)
        _, most_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert most_bytes < 1e6


@ABSURD
def test_an_absurd_size_is_explained_on_a_coordinate(options, message):
    with pytest.raises(ValueError, match=message):
        detect(noise(1000), coordinate=np.arange(1000) / 2, **{"sigma": 2} | options)


@ABSURD
def test_a_detector_explains_an_absurd_size_when_it_is_fitted(options, message):
    with pytest.raises(ValueError, match=message):
        TemplateDetector(**{"sigma": 2} | options).fit([noise(1000)])


@SHAPES
def test_an_absurd_stamp_is_explained(shape):
    with pytest.raises(ValueError, match=r"width=1000000000 is far larger.* one stamp"):
        cut_stamps(noise(shape), [[5] * len(shape)], 10**9)


@pytest.mark.parametrize(
    ("shape", "sigma", "options"),
    [
        ((20,), 2, {"scales": [1, 2]}),
        ((30,), 3, {"scales": [1, 2, 4, 8, 16]}),
        ((200,), 3, {"scales": np.linspace(1, 4, 30)}),
        ((30,), 3, {"width": 41}),
        ((30,), 3, {"width": 1001}),
        ((40, 40), 2, {"width": 101}),
        ((3, 40, 40), (1, 2, 2), {"width": 17}),
    ],
)
def test_a_window_longer_than_a_short_record_still_finds_its_peak(
    shape, sigma, options
):
    table = detect(noise(shape) + 50 * gaussian(shape, sigma), sigma, **options)
    assert table["amplitude"] == pytest.approx([50], rel=0.1)


@pytest.mark.parametrize(
    "use",
    [
        lambda lazy: detect(lazy, 3),
        lambda lazy: detect(noise(300), 3, noise=lazy),
        lambda lazy: TemplateDetector(3).fit([lazy]),
        lambda lazy: cut_stamps(lazy, [10], 5),
        lambda lazy: scan(lazy, gaussian(9, 2)).compute(),
    ],
    ids=["detect", "noise", "detector", "cut_stamps", "scan"],
)
def test_unknown_chunk_sizes_are_explained_and_the_cure_works(use):
    lazy = pytest.importorskip("dask.array").from_array(abs(noise(300)), 100)
    filtered = lazy[lazy > 0]
    with pytest.raises(
        ValueError, match=r"chunk sizes are unknown.*compute_chunk_sizes"
    ):
        use(filtered)
    use(filtered.compute_chunk_sizes())
