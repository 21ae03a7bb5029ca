"""Shell commands that leave a mark each time they run."""

from tests.support.scripts import bash


def counted(name, then="true"):
    return bash(f'echo {name} >> "$PERENNIAL_WORKBENCH/ran"; {then}')


def ran(view):
    path = view.files.workbench / "ran"
    return sorted(path.read_text().split()) if path.exists() else []
