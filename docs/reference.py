"""Writes the reference pages from the code: `python docs/reference.py`. A test keeps them true."""

import inspect
from pathlib import Path
from typing import get_args

import click

from events.spec import Step
from events.vocabulary import FORMAT, Event
from ops.cli import SECTIONS
from ops.settings import schema
from ops.settings.explaining import toml_value
from ops.settings.fields import fields_of, is_table

NOTICE = "<!-- Written by docs/reference.py. Change the code, then run that. -->"

COMMANDS = """\
`RUN` is an id, a unique prefix of one, or [`last`](../guide.md#find-a-run). With `--json`, stdout
holds only JSON and progress goes to stderr. Every command's `--help` has examples.

| `run`, `watch`, `resume` and `sync` exit with | when the run is |
|---|---|
| 0 | achieved or accepted |
| 1 | not achieved, failed or cancelled |
| 2 | not started: bad usage or settings |
| 3 | paused, or needs a person |
| 130 | interrupted |

They and `status` print one object with `--json`. Fields are added, never renamed.

| field | holds |
|---|---|
| `id`, `title`, `repository`, `workspace`, `step`, `started_at`, `started_by`, `seconds` | which \
run, where, whose, and how far |
| `state` | `running`, `waiting`, `paused`, `achieved`, `accepted`, `not_achieved`, `failed` or \
`cancelled` |
| `reason` | why it waits, paused or ended |
| `needs_person` | whether it is paused or has an open question |
| `stalled` | null, or why nobody works on a run that is `running` or `waiting`, and the fix |
| `branch`, `published`, `base`, `commit` | the work; the branch is in your repository once the \
run has ended, or asks you something |
| `behind` | null, or the `branch` that the run came from and how many `commits` of it are new |
| `after`, `issue`, `pull_request` | the run that it starts from, and two URLs; or null |
| `question`, `questions` | the oldest open one or null, and all: `id`, `topic`, `agent`, \
`agent_name`, `text`, `details`, `options` |
| `criteria` | each `id`, `text`, `result` (`pass`, `fail`, `unverifiable`, `pending`), \
`by` (`check`, `judge`, `rule`), `evidence`, `check`, `hidden`, `needs`, `any_machine`, `guard`, \
`judged_on` (the commit, if the judge decided it before a sync), \
and `attachments` with `id`, `name`, `media_type` |
| `findings` | crossed boundaries, objections and remarks: each `text`, `blocking`, `check`, \
`path`, `quote`, `evidence` |
| `changed_tests` | each `path`, `status`, `standing` (`foreseen`, `cleared`, `doubted`, \
`harmless`), `quote` |
| `boundaries` | those that were given as paths, in words |
| `agents` | each `id`, `name`, `role`, `title`, `parent`, `state`, `action`, `until`, `turns`, \
`generation`, `context_tokens`, `usage` |
| `usage` | `input_tokens`, `output_tokens`, `cache_read_tokens`, `cache_write_tokens`, \
`cost_usd` (null if unknown), `cost_is_lower_bound` |
| `notices` | each fallback after a refusal, each feature that a server refused, and a planner \
that gave no new plan |
| `result`, `risks`, `assumptions`, `limits` | the last report, what agents disclosed and assumed, \
and the caps |

`ask --json` prints `id`, `answer`, `complete` (false if its cap came first), `model`, `turns` and
`usage`.
"""

SETTINGS = """\
The first of these that has a value decides: a flag, the environment, `.env`, `perennial.toml` in
the repository, `~/.config/perennial/config.toml`, the default. `hide`, `allow_write` and
`pass_env` add up instead. `perennial init` writes a file to start from, and `perennial config`
shows what is in force.

Each setting in the first table is also the variable `PERENNIAL_<NAME>`, with commas in a list.
`PERENNIAL_HOME` holds all state, by default in `$XDG_STATE_HOME/perennial`. `.env` is parsed by
honcho's parser, but only names that start with `ANTHROPIC_` or `PERENNIAL_` are taken, and unlike
under honcho your shell's values win. A setting marked † needs
[approval](../security.md#trusting-a-repository) when a repository's file sets it.
"""

EVENTS = f"""\
`perennial log RUN --json` prints one a line, with its `type`, its `position` and the time `at`.
This is format {FORMAT}. A field with `?` is left out when it has its default. Long text is
`{{"head": …, "blob": …}}`, where the blob is the file `runs/RUN/blobs/NAME` in the home.
"""


def table(headings, rows):
    lines = [headings, ["---"] * len(headings), *rows]
    cells = ((" ".join(cell.split()).replace("|", "\\|") for cell in line) for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def commands():
    yield COMMANDS.rstrip()
    for heading, section in SECTIONS.items():
        yield f"## {heading}"
        for listed in section:
            yield from [] if listed.hidden else described(listed.load())


def described(command):
    context = click.Context(command, info_name=f"perennial {command.name}")
    usage = " ".join([context.info_name, *command.collect_usage_pieces(context)])
    about = inspect.cleandoc(command.help).partition("\b")[0].strip()
    flags = (each for each in command.params if isinstance(each, click.Option))
    records = filter(None, (each.get_help_record(context) for each in flags))
    options = [[f"`{flag}`", text] for flag, text in records if flag != "--json"]
    takes_json = any("--json" in each.opts for each in command.params)
    yield f"### {command.name}\n\n`{usage}{' [--json]' * takes_json}`\n\n{about}"
    yield from [table(["option", "does"], options)] * bool(options)


def settings():
    yield SETTINGS.rstrip()
    for heading, struct in {
        "Top level": schema.Settings,
        '`[models."NAME"]`': schema.ModelSettings,
        '`[models."NAME".price]`': schema.PriceSettings,
        "`[roles.NAME]`": schema.RoleSettings,
        "`[[workflows.NAME.steps]]`": Step,
    }.items():
        rows = [
            [
                f"`{field.name}`{' †' * field.risky}",
                "" if field.default in (None, "", ()) else f"`{toml_value(field.default)}`",
                field.about + choices(field.type),
            ]
            for field in fields_of(struct).values()
            if not is_table(field.type)
        ]
        yield f"## {heading}\n\n{table(['setting', 'default', 'meaning'], rows)}"


def choices(kind):
    values = getattr(kind, "values", ())
    return f" One of {', '.join(f'`{value}`' for value in values)}." if values else ""


def events():
    def fields(event):
        required = len(event.__struct_fields__) - len(event.__struct_defaults__)
        names = enumerate(event.__struct_encode_fields__)
        return ", ".join(f"`{name}{'?' * (n >= required)}`" for n, name in names)

    rows = [[f"`{e.__struct_config__.tag}`", fields(e), e.__doc__] for e in get_args(Event)]
    yield EVENTS.rstrip()
    yield table(["type", "fields", "meaning"], rows)


def pages():
    folder = Path(__file__).with_name("reference")
    return {
        folder / f"{page.__name__}.md": "\n\n".join([f"# {page.__name__.title()}", NOTICE, *page()])
        + "\n"
        for page in (commands, settings, events)
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
