"""Numbers as people read them."""

from events.money import Tally


def count(number: float) -> str:
    for unit, size in (("G", 1e9), ("M", 1e6), ("K", 1e3)):
        if number >= size:
            return f"{number / size:.1f}{unit}"
    return f"{number:.0f}"


def counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def dollars(tally: Tally) -> str:
    if tally.usd is None:
        return "cost unknown"
    return f"at least ${tally.usd:.2f}" if tally.lower_bound else f"${tally.usd:.2f}"


def spending(tally: Tally) -> str:
    return f"{count(tally.tokens)} tokens, {tally.hit_rate:.0%} cache hits, {dollars(tally)}"


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60}h {minutes % 60:02}m"
    return f"{minutes}m {rest:02}s" if minutes else f"{rest}s"
