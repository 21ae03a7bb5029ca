"""Turns text and queries into the terms that SQLite's full-text search compares.

SQLite splits at spaces and punctuation. Scripts that put neither between words are given to it as
overlapping pairs of characters, which needs no dictionary: 配送先 becomes 配送, 送先 and 先.
"""

import re
import unicodedata
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

# Marks are part of a word, or Thai and Hindi would be split at their vowels.
TOKENIZER = "porter unicode61 remove_diacritics 2 categories 'L* N* M* Co'"
MOST_TERMS = 64
HINT_WEIGHT = 0.3


def _southeast_asian(category: str) -> str:
    """The characters of one Unicode category in Thai, Lao, Burmese and Khmer."""
    points = (*range(0xE00, 0xF00), *range(0x1000, 0x10A0), *range(0x1780, 0x1800))
    return "".join(each for each in map(chr, points) if unicodedata.category(each)[0] == category)


_HAN = "\u3005-\u3007\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"
_HIRAGANA = "\u3041-\u3096\u309d\u309e"
_KATAKANA = "\u30a1-\u30fa\u30fc-\u30fe\u31f0-\u31ff"
_HANGUL = "\u1100-\u11ff\uac00-\ud7a3"  # Korean has spaces, but joins particles to its words.
_BOPOMOFO_AND_YI = "\u3105-\u312f\ua000-\ua48c"
_LETTERS = _HAN + _HIRAGANA + _KATAKANA + _HANGUL + _BOPOMOFO_AND_YI + _southeast_asian("L")
_MARKS = _southeast_asian("M")

_CHARACTER = re.compile(f"[{_LETTERS}][{_MARKS}]*")
_UNSPACED = re.compile(f"([{_LETTERS}][{_LETTERS}{_MARKS}]*)")
_HAS_HIRAGANA = re.compile(f"[{_HIRAGANA}]")
_HAN_PAIR = re.compile(f"[{_HAN}]{{2}}")
# Characters that may be a word alone: any Han one, and a Korean syllable before its particle.
_SHORT_WORD = re.compile(f"[{_HAN}]|^[{_HANGUL}](?=[은는이가을를의에도와과로으만])")
# Variation selectors, soft hyphens and zero-width spaces are unseen. ™ would become letters.
_IGNORED = re.compile("[\ufe00-\ufe0f\U000e0100-\U000e01ef\u00ad\u200b\u2060™]")

_WORD = re.compile(r"[^ ./_-]+(?:[./_-]+[^ ./_-]+)*")  # A path or a name is one phrase.
# Stop words, which a question has and its answer may lack.
_FILLER = re.compile(
    "an?|the|is|are|was|were|be|do|does|did|ha(s|ve|d)|of|in|on|at|to|for|with|and|or|"
    "i|we|our|its?|this|that|what|which|who|when|where|why|how"
)
_SENTENCE_END = re.compile(
    r"(?<=[.!?])\s+|\n+|"
    r"(?<=[。｡！？؟।။។])|(?<=．)(?!\d)|"  # noqa: RUF001
    f"(?<=[{_LETTERS}][.!?])(?=[{_LETTERS}])"
)


class Term(NamedTuple):
    phrase: str  # In the syntax of SQLite's MATCH.
    weight: float = 1.0
    is_optional: bool = False  # A text without it may still count as having all of the query.


def indexable(text: str) -> str:
    """Text as SQLite should split it."""
    if text.isascii():
        return text
    return _UNSPACED.sub(lambda run: f" {' '.join(_pairs(run[0]))} ", _normal(text))


def sentences(text: str) -> list[str]:
    return [sentence for sentence in _SENTENCE_END.split(text) if sentence.strip()]


def terms_of(query: str) -> list[Term]:
    """What to look for. No character of the query is taken as search syntax."""
    plain = "".join(
        each if each in "./_-" or unicodedata.category(each)[0] in "LNM" else " "
        for each in _normal(query)
    )
    parts = _UNSPACED.split(plain)
    words = [word for part in parts[::2] for word in _WORD.findall(part)]
    terms = [Term(f'"{word}"') for word in words if not _FILLER.fullmatch(word)]
    terms += [term for run in parts[1::2] for term in _unspaced_terms(run)]
    terms = terms or [Term(f'"{word}"') for word in words]
    if all(term.is_optional for term in terms):
        terms = [Term(term.phrase) for term in terms]
    unique: dict[str, Term] = {}
    for term in sorted(terms, key=lambda term: term.is_optional):
        unique.setdefault(term.phrase, term)
    return list(unique.values())[:MOST_TERMS]


def _normal(text: str) -> str:
    """One form for full and half width, composed and decomposed, upper and lower case."""
    return unicodedata.normalize("NFKC", _IGNORED.sub("", text)).casefold()


def _pairs(run: str) -> list[str]:
    """Each character with the next, and the last alone: so every character begins a term."""
    return [first + second for first, second in pairwise([*_CHARACTER.findall(run), ""])]


def _unspaced_terms(run: str) -> Iterator[Term]:
    """The run may be one word or a whole question, so each part of it counts on its own."""
    *pairs, last = _pairs(run)
    if not pairs:
        yield Term(f'"{last}"*')
        return
    for pair in pairs:
        is_grammar = _HAS_HIRAGANA.search(pair)  # Mostly particles and endings.
        yield Term(f'"{pair}"', HINT_WEIGHT, is_optional=True) if is_grammar else Term(f'"{pair}"')
    if len(pairs) > 1:
        yield Term(f'"{" ".join(pairs)}"', is_optional=bool(_HAS_HIRAGANA.search(run)))
    if not _HAN_PAIR.fullmatch(run):  # That is one word, and its halves mean other things.
        for word in _SHORT_WORD.findall(run):
            yield Term(f'"{word}"*', HINT_WEIGHT, is_optional=True)
