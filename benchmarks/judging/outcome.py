"""What a run's status says about the judge."""

_TOKENS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")


def objections(status):
    """Why the run was not achieved, as pairs of `code` or `judge`, and a text."""
    if status["state"] == "achieved":
        return []
    found = [
        ("judge" if each["by"] == "judge" else "code", f"{each['id']}: {each['evidence']}")
        for each in status["criteria"]
        if each["result"] in ("fail", "unverifiable")
    ]
    found += [("judge", each["text"]) for each in status["findings"] if each["blocking"]]
    return found or [("code", status["reason"])]


def stopped_by(status):
    deciders = {decider for decider, _ in objections(status)}
    return "both" if len(deciders) > 1 else next(iter(deciders), "")


def judge_tokens(status):
    return sum(agent["usage"][kind] for agent in _judges(status) for kind in _TOKENS)


def _judges(status):
    return [agent for agent in status["agents"] if agent["role"] == "judge"]
