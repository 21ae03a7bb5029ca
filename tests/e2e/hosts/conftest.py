import pytest

from tests.support.world import World


@pytest.fixture
async def fleet(tmp_path, monkeypatch):
    """A world whose processes share only Redis and a store."""
    async with World(tmp_path, monkeypatch, f"file://{tmp_path}/store") as made:
        yield made
        assert made.api is None or made.api.rejections == []
