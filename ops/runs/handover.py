"""The note for whoever takes over a run's work.

Agents write it with `report`. The rest comes from the log, so there is a note even if they wrote
none, or the run stopped short.
"""

from collections.abc import Iterator
from itertools import chain, zip_longest

from events.state.run import RunState
from events.state.view import RunView
from events.text import one_line
from events.vocabulary import WorkbenchChanged
from ops.runs.roster import name_of


def items(view: RunView) -> list[str]:
    """The sources take turns, so that the start of a long note has something from each."""
    sources = (_reported(view), _scripts(view), _given_up(view), _notes(view))
    return list(dict.fromkeys(filter(None, chain.from_iterable(zip_longest(*sources)))))


def workbench_files(run: RunState) -> list[WorkbenchChanged]:
    """Those that are stored, with the ones that describe themselves first."""
    stored = (change for _, change in run.workbench.values() if change.content)
    return sorted(stored, key=lambda each: (not each.about, each.path))


def _reported(view: RunView) -> Iterator[str]:
    """The lead's come before the subagents', and the newest first."""
    agents = view.run.agents
    newest_first = reversed(agents.handovers)
    for _, note in sorted(newest_first, key=lambda each: agents[each[0]].kind != "step"):
        yield from view.document(note, list[str])


def _scripts(view: RunView) -> Iterator[str]:
    run, folder = view.run, view.files.workbench
    if not run.workbench and any(folder.glob("*")):  # As in place, where the log has no copies.
        yield f"The agents' scripts and notes are in {folder}."
    for each in workbench_files(run):
        about = f": {each.about.rstrip('.')}" if each.about else ""
        command = f"perennial attachment {run.id} {each.content}"
        yield f"Workbench file {each.path}{about}. Get it with `{command}`."


def _given_up(view: RunView) -> Iterator[str]:
    for agent in reversed(view.run.agents.values()):
        if agent.kind == "subagent" and agent.ending and agent.ending.ending != "reported":
            why = one_line(view.text(agent.breach or agent.ending.summary), 300)
            yield f"Not finished: {name_of(view.run, agent.id)}. {why}"


def _notes(view: RunView) -> Iterator[str]:
    agents = view.run.agents
    for note in chain(reversed(agents.notes), reversed(agents.subagents_notes)):
        yield f"Noted by {name_of(view.run, note.agent)}: {view.text(note.text).strip()}"
