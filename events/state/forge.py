"""What a run has taken from a forge, and what it has put there."""

from dataclasses import dataclass, field

from events import vocabulary as v

ForgeEvent = v.IssueTaken | v.Heard | v.CiChangeAllowed | v.PullRequested


@dataclass(slots=True)
class ForgeRecord:
    issue: str | None = None  # Its URL.
    heard: set[str] = field(default_factory=set)
    refusals: dict[str, str] = field(default_factory=dict)  # By the key of what was heard.
    allowed: set[str] = field(default_factory=set)  # Digests of changes to the CI's files.
    pull: v.PullRequested | None = None
    pushed: dict[str, str] = field(default_factory=dict)  # The forge's id for each commit.

    def apply(self, event: ForgeEvent) -> None:
        match event:
            case v.IssueTaken():
                self.issue = event.url
            case v.Heard():
                self.heard.add(event.key)
                if event.refusal:
                    self.refusals[event.key] = event.refusal
            case v.CiChangeAllowed():
                self.allowed.add(event.digest)
            case v.PullRequested():
                self.pull, self.pushed[event.commit] = event, event.pushed
