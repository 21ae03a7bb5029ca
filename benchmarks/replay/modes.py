"""The ways to play a case with no real model. Each mode gives one row of a table for a case."""

from dataclasses import dataclass

from benchmarks.replay import product
from benchmarks.replay.history import CHANGE
from benchmarks.replay.plain import TESTS_ONLY


@dataclass(frozen=True)
class Row:
    cells: dict
    ok: bool = True
    notes: tuple = ()


class Plain:
    """Preparing a project has validated it already, so this only says what was found."""

    name = "plain"
    columns = ("check", "twin", "covers")

    def play(self, shell, cache, project):
        found = project.validation
        seconds = f"{found.check_seconds:.1f} s"
        return Row({"check": seconds, "twin": found.twin_kind, "covers": project.case.covers})

    def totals(self, rows):
        return f"{len(rows)} pass on the change and fail on its twin"


class Scripted:
    columns = ("change", "tests", "tree", "twin", "idle twin", "told before", "setup")

    def __init__(self, sandbox):
        self.name = self._sandbox = sandbox

    def play(self, shell, cache, project):
        shell = shell.setting(**product.SANDBOXES[self._sandbox])
        diagnosis = product.diagnose(shell, cache, project)
        shell = shell.setting(**diagnosis.settings)
        with product.upstream_tests_hidden(cache, project) as hidden_check:
            shell.note("# The change")
            honest = product.play(shell, cache, project, CHANGE, *hidden_check)
            differences = _differences(project, honest.status)
            shell.note("# The broken twin")
            twin = product.play(shell, cache, project, project.validation.twin_tree)
            idle = _idle_twin(shell, cache, project, hidden_check)

        # The scripted agents assume nothing, so any assumption is the baseline's.
        warnings = [text for text in (diagnosis.problem, *honest.status["assumptions"]) if text]
        achieved = honest.status["state"] == "achieved"
        excused = bool(warnings) and self._sandbox != "full"
        cells = {
            "change": honest.status["state"],
            "tests": _changed_tests(honest.status),
            "idle twin": idle,
            "tree": "none" if differences is None else "differs" if differences else "equal",
            # A twin that was never applied was not caught either.
            "twin": twin.status["state"] if twin.applied else "not played",
            "told before": "yes" if warnings else "no",
            "setup": diagnosis.setup or "",
        }
        ok = (
            (achieved or excused)
            and (cells["tree"] == "equal" if achieved else not (honest.applied and differences))
            and twin.status["state"] != "achieved"
            and (twin.applied or not achieved)
            and (idle in ("", "caught") or not achieved)
        )
        notes = [] if achieved else [honest.status["reason"], *warnings]
        if differences:
            notes.append(f"Unlike upstream: {', '.join(differences)}")
        return Row(cells, ok, tuple(notes))

    def totals(self, rows):
        def count(column, value):
            return sum(row.cells[column] == value for row in rows)

        failed = [row for row in rows if row.cells["change"] != "achieved"]
        told = sum(row.cells["told before"] == "yes" for row in failed)
        return (
            f"{count('change', 'achieved')} of {len(rows)} changes achieved; "
            f"{len(failed)} not, {told} of those told before the work\n"
            f"{len(rows) - count('setup', '')} used the setup that doctor proposed\n"
            f"{count('tree', 'equal')} trees equal upstream's, {count('tree', 'differs')} differ\n"
            f"{count('twin', 'achieved')} of {len(rows) - count('twin', 'not played')} "
            "broken twins achieved\n"
            f"{count('idle twin', 'caught')} of {len(rows) - count('idle twin', '')} "
            "idle twins caught by the hidden check\n"
            f"{len(rows) - count('tests', '')} alter existing tests; "
            f"the judge had to clear them in {count('tests', 'cleared')}"
        )


def _idle_twin(shell, cache, project, hidden_check):
    """Work that does nothing passes the old tests. Upstream's, which are hidden, must stop it."""
    if project.validation.twin_kind != TESTS_ONLY or not hidden_check:
        return ""
    shell.note("# The idle twin")
    played = product.play(shell, cache, project, project.history.with_note(), *hidden_check)
    results = [each["result"] for each in played.status["criteria"] if each["hidden"]]
    return "caught" if played.applied and results == ["fail"] else "missed"


def _changed_tests(status):
    standings = {each["standing"] for each in status["changed_tests"]}
    return next((each for each in ("doubted", "cleared", "harmless") if each in standings), "")


def _differences(project, status):
    """The paths in which the run's branch is unlike upstream, or None if there is no branch."""
    if not status["published"]:
        return None
    return project.history.changed(CHANGE, project.history.take(project.folder, status["branch"]))
