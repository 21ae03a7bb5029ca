"""Orders the matches in all of a run's segments."""

import heapq
import math
from collections.abc import Sequence
from itertools import chain, zip_longest

from subagent_worker.context.recall.segment import Frequencies, Hit, Segment, Table
from subagent_worker.context.recall.terms import Term

RESULTS = 8


def rank(segments: Sequence[Segment], terms: Sequence[Term]) -> list[tuple[Hit, list[Term]]]:
    """The best hits, each with the terms as they were weighted for it."""
    records, for_records = _best(segments, "records", terms)
    sentences, for_sentences = _best(segments, "sentences", terms)
    hits = _merge(records, sentences)
    return [(hit, for_sentences if hit.sentence else for_records) for hit in hits]


def _merge(records: list[Hit], sentences: list[Hit]) -> list[Hit]:
    """Sentences with all the words first; then the best records and sentences, in turns."""
    complete = [hit for hit in sentences if hit.has_all][: RESULTS // 2]
    in_turns = filter(None, chain.from_iterable(zip_longest(records, sentences)))
    by_record: dict[int, Hit] = {}
    for hit in chain(complete, in_turns):
        by_record.setdefault(hit.position, hit)
    return list(by_record.values())[:RESULTS]


def _best(
    segments: Sequence[Segment], table: Table, terms: Sequence[Term]
) -> tuple[list[Hit], list[Term]]:
    counts = [segment.count(table, terms) for segment in segments]
    weighted = _by_rarity(terms, counts)
    hits = (
        hit
        for segment, own in zip(segments, counts, strict=True)
        for hit in segment.best(table, weighted, own, RESULTS)
    )
    return heapq.nlargest(RESULTS, hits), weighted


def _by_rarity(terms: Sequence[Term], counts: Sequence[Frequencies]) -> list[Term]:
    """Weight each term by its inverse document frequency in the whole run."""
    rows = sum(each.rows for each in counts)
    totals = map(sum, zip(*(each.matches for each in counts), strict=True))
    return [
        term._replace(weight=term.weight * math.log((rows + 1) / (matches + 0.5)))
        for term, matches in zip(terms, totals, strict=True)
    ]
