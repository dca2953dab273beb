import pytest

from skshape import _scoring, _sliding, _tiles


@pytest.fixture
def small_tiles(monkeypatch):
    """Make small inputs span many tiles and batches."""
    monkeypatch.setattr(_sliding, "_MEMORY", 2**19)
    monkeypatch.setattr(_tiles, "_BATCH_SIZE", 2**11)
    monkeypatch.setattr(_scoring, "_LEAST_FOR_TABLE", 256)
    _scoring._make_scorer.cache_clear()
    yield
    _scoring._make_scorer.cache_clear()
