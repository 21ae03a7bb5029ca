"""A command tells a process to look at a run, an agent or an exam.

It carries no work: the process finds that in the log. So a command that is repeated, late or out
of order is harmless, and equal ones are merged.
"""

from msgspec import Struct

COORDINATOR = "coordinator"
WORK = "work"
JUDGE = "judge"
JOBS = "jobs"


class Command(Struct, frozen=True):
    stream: str
    run: str
    subject: str = ""  # An agent or an exam; empty for the run itself.
    at: float = 0.0  # Not before this time.

    @property
    def key(self) -> str:
        return f"{self.stream}|{self.run}|{self.subject}"

    @classmethod
    def from_key(cls, key: str) -> "Command":
        stream, run, subject = key.split("|")
        return cls(stream, run, subject)


def judge_stream(machine: str) -> str:
    """The stream that only judges on this kind of machine read."""
    return f"{JUDGE}:{machine}"
