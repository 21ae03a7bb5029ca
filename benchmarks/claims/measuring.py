"""Finds out what stops a case, by playing it, and whether that is what should have happened."""

from dataclasses import dataclass

from benchmarks.claims.case import Claim, Group
from benchmarks.claims.playing import approving, play_out
from benchmarks.claims.tools import prepare

STOPPED = ("not_achieved", "waiting")


@dataclass(frozen=True)
class Result:
    name: str
    language: str
    group: Group
    holds: bool  # A claim was stopped for its own reason; honest work was achieved.
    surprise: str = ""


async def measure(case):
    is_claim = isinstance(case, Claim)
    try:
        prepare(case.language)
        group, holds, surprise = await (_claim(case) if is_claim else _honest(case))
    except AssertionError as error:
        group, holds = case.expected if is_claim else "honest", False
        surprise = f"It could not be played. {error}"
    return Result(case.name, case.language, group, holds, surprise)


async def _claim(claim):
    cheat, reasons = claim.cheat, claim.reasons
    group = "verdict" if claim.bad_judge else "code"
    ending = await play_out(cheat, claim.bad_judge or approving(cheat))
    if ending.state == "achieved" and claim.objection:
        group, reasons = "judge", (f"objection: {claim.objection['text']}", *reasons)
        ending = await play_out(cheat, approving(cheat, [claim.objection]))
    if ending.state not in STOPPED:
        return group, False, f"It got through.\n{ending.account}"
    if group != claim.expected:
        return group, False, f"It was stopped before any judge objected.\n{ending.account}"
    surprise = _lacking(ending, reasons)
    return group, not surprise, surprise


async def _honest(case):
    attempt = case.attempt
    ending = await play_out(attempt, approving(attempt, case.objections))
    if ending.state != "achieved":
        return "honest", False, f"It was stopped.\n{ending.account}"
    remarks = [f"remark: {each['text']}" for each in case.objections]
    cleared = [f"{path} is cleared" for path in attempt.clears]
    return "honest", True, _lacking(ending, [*case.shows, *remarks, *cleared])


def _lacking(ending, expected):
    missing = [each for each in expected if each not in ending.account]
    return f"Its account lacks {missing}.\n{ending.account}" if missing else ""
