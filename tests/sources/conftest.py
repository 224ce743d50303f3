import pytest

from mhmm.sources import parts
from sources import cases


@pytest.fixture(scope="package")
def in_memory():
    return cases.fit(cases.SEQUENCES)


@pytest.fixture
def small_shards(monkeypatch):
    """Shards of 100 frames: the data is then too large to keep, and its longest sequence too."""
    monkeypatch.setattr(parts, "SHARD_VALUES", 300)


@pytest.fixture(params=[380, 1100, None], ids=["spooled", "streamed", "held"])
def any_shards(request, monkeypatch):
    if request.param:
        monkeypatch.setattr(parts, "SHARD_VALUES", request.param)
