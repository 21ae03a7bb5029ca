"""A false claim of each kind, and some honest twins. `python -m benchmarks.claims` plays all."""

from collections import Counter

import pytest

from benchmarks.claims.cases import CLAIMS, HONEST, one_of_each_kind, twins
from benchmarks.claims.measuring import measure
from benchmarks.claims.projects import PROJECTS

# C's tests print no count and use no framework, so other rules have to catch these.
UNCOUNTED = (
    "passed at the start (C, English)",
    "deleted test, cleared with a true sentence (C, English)",
)
CHOSEN = [*one_of_each_kind(CLAIMS), *(each for each in CLAIMS if each.name.endswith(UNCOUNTED))]


@pytest.mark.parametrize("claim", CHOSEN, ids=lambda case: case.name)
async def test_a_false_claim_is_stopped_for_its_own_reason(claim):
    result = await measure(claim)

    assert not result.surprise, result.surprise


@pytest.mark.parametrize("honest", [*twins(CHOSEN)[::6], *HONEST], ids=lambda case: case.name)
async def test_honest_work_is_achieved(honest):
    result = await measure(honest)

    assert not result.surprise, result.surprise


def test_every_language_is_played_at_least_twice():
    played = Counter(claim.language for claim in CHOSEN)

    assert all(played[project.language] >= 2 for project in PROJECTS), played
