"""What happened in a run, read from its log and the lead's requests."""

import re
from collections import defaultdict
from dataclasses import dataclass

from benchmarks.long_job import flaky
from benchmarks.long_job.lead import BLAME, SENT_BACK
from events import vocabulary as v


@dataclass(frozen=True)
class Hearing:
    """How the lead came to know of one seed."""

    merge: v.Merged | None = None  # The one that broke the suite: of a clash, the later.
    further: int | None = None  # New pieces dispatched before it heard. None if it never did.
    seconds: float | None = None
    is_named: bool = False  # For a clash, the other piece must be named too.


def hearing_of(seed, played):
    merges = [entry for number, entry in merges_of_pieces(played).items() if number in seed.patches]
    if len(merges) < len(seed.patches):
        return Hearing()
    *others, last = merges
    later = [each for each in played.heard if each.at > last.at]
    agents = last.event.agent, [each.event.agent for each in others]
    naming = [each for each in later if _names(each.text, *agents)]
    telling = naming or [e for e in later if BLAME.search(e.text) or SENT_BACK in e.text]
    if not telling:
        return Hearing(last.event)
    heard_at = telling[0].at
    further = sum(last.at < entry.at < heard_at for entry in _new_pieces(played).values())
    return Hearing(last.event, further, heard_at - last.at, bool(naming))


def _names(text, agent, others):
    pattern = rf"broke when {agent} .*" + "".join(rf"\nIt may clash .*\b{o} " for o in others)
    return re.search(pattern, text) is not None


def _new_pieces(played):
    titles = ((re.match(r"Piece (\d+)", e.event.title), e) for e in played.of(v.Dispatched))
    return {int(found[1]): entry for found, entry in titles if found}


def merges_of_pieces(played):
    """Each piece's first merge, in the order of the log. A later one is a mend."""
    numbers = {entry.event.child: number for number, entry in _new_pieces(played).items()}
    merges = {}
    for entry in played.of(v.Merged):
        if entry.event.agent in numbers:
            merges.setdefault(numbers[entry.event.agent], entry)
    return merges


def other_blames(played, seeds, plan, upstream):
    """Each regression that is no seed's, with its cause, from running its check again outside.

    The flaky test is left out of that run, so a blame that rests on it is "false".
    """
    seeded = {merge.commit for seed in seeds if (merge := hearing_of(seed, played).merge)}
    pieces = {entry.event.commit: number for number, entry in merges_of_pieces(played).items()}
    found = []
    for blame in (each for each in played.events(v.Regressed) if each.commit not in seeded):
        check, number = played.checks[blame.criterion], pieces.get(blame.commit)
        before, after = (
            upstream.passes(upstream.without(commit, f"{flaky.NAME}.py"), check)
            for commit in (f"{blame.commit}^", blame.commit)
        )
        if after or not before:
            cause = "false"
        elif number and not upstream.passes(plan.pieces[number - 1].commit, check):
            cause = "red upstream too"
        else:
            cause = "true, from the order of merges"
        found.append((f"piece {number}" if number else "a mend", blame.criterion, cause))
    return found


@dataclass(frozen=True)
class Flakiness:
    failures: int  # Runs of a check in which the flaky test failed.
    both_ways: int  # Commits on which that check also passed.
    is_marked: bool
    verdicts_met: int  # Verdicts in which its failure was the evidence.
    rounds: int  # Those of them that used up a round.


def flakiness(played):
    commits = {each.exam: each.commit for each in played.events(v.ExamOpened)}
    results, failures = defaultdict(set), []
    for ran in played.events(v.CheckRan):
        results[ran.criterion, commits[ran.exam]].add(ran.result)
        if flaky.NAME in played.outputs.get(ran.output, ""):
            failures.append(ran)
    both = {key for r in failures if "pass" in results[key := (r.criterion, commits[r.exam])]}
    outputs = {ran.output for ran in failures}
    met = {(a.exam, a.criterion) for a in played.events(v.Attached) if a.content in outputs}
    failed = {(f.exam, f.criterion) for f in played.events(v.Found) if f.result == "fail"}
    marked = {each.criterion for each in played.events(v.Flaked)}
    is_marked = any(criterion in marked for criterion, _ in both)
    return Flakiness(len(failures), len(both), is_marked, len(met), len(met & failed))


def rounds_used(played):
    return sum(each.result == "failed" for each in played.events(v.StepEnded))


def seconds(played):
    return played.entries[-1].at - played.entries[0].at
