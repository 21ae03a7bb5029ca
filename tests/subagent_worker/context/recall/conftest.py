import pytest

from events import vocabulary as v
from events.state.view import RunView
from subagent_worker.context.recall import storage
from tests.events.conftest import log  # noqa: F401


@pytest.fixture
async def view(log, monkeypatch):  # noqa: F811
    """A run of three events, in which a span is five events long."""
    monkeypatch.setattr(storage, "SPAN", 5)
    view = await RunView(log, "r").latest()
    view.files.create()
    await view.append(v.StepBegan("work"), v.AgentStarted("lead", "lead", "Lead", "1", "work"))
    return view
