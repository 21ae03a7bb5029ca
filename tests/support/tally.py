"""Shell commands that leave a mark each time they run."""

from tests.support.scripts import bash


def counted(name, then="true"):
    return bash(f'echo {name} >> "$PERENNIAL_WORKBENCH/ran"; {then}')


def blocked(name):
    """A command that runs until `unblock`."""
    return counted(name, 'until [ -e "$PERENNIAL_WORKBENCH/go" ]; do sleep 0.02; done; echo freed')


def unblock(view):
    (view.files.workbench / "go").touch()


def ran(view):
    path = view.files.workbench / "ran"
    return sorted(path.read_text().split()) if path.exists() else []
