"""The documents that a verdict stores: the tests that the work changed, and the judge's review."""

from msgspec import Struct


class ChangedTest(Struct, frozen=True):
    """An existing test or check file that the work changed, or a new one that a pass rests on."""

    path: str
    status: str
    foreseen: bool = False


class ReviewFinding(Struct, frozen=True):
    """An objection if it is `blocking`, and otherwise a remark for the person."""

    text: str
    blocking: bool = False
    check: str | None = None
    path: str | None = None
    quote: str | None = None
    evidence: str = ""  # What code found when it ran the check or looked for the quote.


class Justification(Struct, frozen=True):
    """A changed test, and the person's sentence that calls for the change."""

    path: str
    quote: str


class Settlement(Struct, frozen=True):
    """A disclosed risk that no longer stands, and what showed that."""

    risk: str
    by: str


class Review(Struct, frozen=True):
    findings: tuple[ReviewFinding, ...] = ()
    cleared: tuple[Justification, ...] = ()
    settled: tuple[Settlement, ...] = ()

    @property
    def objections(self) -> list[ReviewFinding]:
        return [finding for finding in self.findings if finding.blocking]
