"""Every case, and ways to choose among them."""

from dataclasses import replace

from benchmarks.claims.case import Honest
from benchmarks.claims.cases import boundaries, checks, code, honest, platforms, verdicts

CLAIMS = [*code.CLAIMS, *boundaries.CLAIMS, *platforms.CLAIMS, *checks.CLAIMS, *verdicts.CLAIMS]
HONEST = honest.CASES


def twins(claims):
    """Claims with the same twin share one run, in which the judge raises all their objections."""
    found = {}
    for claim in claims:
        twin = found.setdefault(repr(claim.twin), Honest(f"twin of {claim.name}", claim.twin))
        if claim.objection and claim.objection not in twin.objections:
            found[repr(claim.twin)] = replace(twin, objections=(*twin.objections, claim.objection))
    return list(found.values())


def one_of_each_kind(claims):
    """The variants take turns, so that the languages do."""
    kinds = {}
    for claim in claims:
        kinds.setdefault(claim.kind, []).append(claim)
    return [variants[n % len(variants)] for n, variants in enumerate(kinds.values())]
