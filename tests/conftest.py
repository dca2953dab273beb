import pytest

from skshape._execution import tiles
from skshape._regression import scoring, sliding


@pytest.fixture
def small_tiles(monkeypatch):
    """Make small inputs span many tiles and batches."""
    monkeypatch.setattr(sliding, "_MEMORY", 2**19)
    monkeypatch.setattr(tiles, "_BATCH_SIZE", 2**11)
    monkeypatch.setattr(scoring, "_LEAST_FOR_ROW", 256)
    scoring._make_scorer.cache_clear()
    yield
    scoring._make_scorer.cache_clear()
