"""A run's models, tools and limits, in the words that the person sees when it starts or resumes."""

from collections.abc import Iterable, Iterator

from events.spec import Spec
from events.state.run import RunState
from events.vocabulary import LimitsSet

LIMIT_SETTINGS = {"usd": "budget", "tokens": "max_tokens", "hours": "max_hours"}


def models(spec: Spec) -> str:
    def named(names: Iterable[str | None]) -> str:
        used = (spec.models[name] for name in sorted(set(filter(None, names))))
        return ", ".join(m.name if m.price else f"{m.name} (price unknown)" for m in used)

    usual = named(role.model for role in spec.roles.values())
    fallbacks = named(model.fallback for model in spec.models.values())
    return f"{usual}; after a refusal: {fallbacks}" if fallbacks else usual


def changed_tools(before: Spec, now: Spec) -> Iterator[str]:
    for name, role in now.roles.items():
        old, new = set(before.roles[name].tools), set(role.tools)
        for verb, tools in (("gains", new - old), ("loses", old - new)):
            if tools:
                yield f"The {name} {verb} {', '.join(sorted(tools))}, as the settings here say."


def limits_reached(run: RunState) -> list[str]:
    """The settings whose flags its pause names as the way on."""
    return [each for each in LIMIT_SETTINGS.values() if _flag(each) in (run.paused or "")]


def to_raise(run: RunState) -> list[str]:
    """The arguments without which `resume` would pause again at once."""
    return [f"{_flag(each)} MORE" for each in limits_reached(run)]


def limits(wanted: LimitsSet) -> str:
    forms = {"${:g}": wanted.usd, "{:,} tokens": wanted.tokens, "{:g} hours": wanted.hours}
    caps = [form.format(amount) for form, amount in forms.items() if amount]
    return f"a pause at {' or '.join(caps)}" if caps else "no limit on spending"


def _flag(setting: str) -> str:
    return f"--{setting.replace('_', '-')}"
