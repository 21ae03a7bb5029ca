"""Editing a brief in the person's editor."""

import click

from events.documents import Brief
from events.errors import InputError
from events.state.view import RunView
from judge.rules.brief import parse_brief


def edit_brief(view: RunView) -> Brief:
    current = view.wanted
    try:
        edited = click.edit(current.markdown() + "\n", extension=".md", require_save=False)
    except click.ClickException as error:
        raise InputError(f"{error.message}. Set EDITOR, or pass --brief FILE.") from error
    return parse_brief(edited) if edited else current
