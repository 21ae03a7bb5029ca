"""A person's directory, and a run started from it."""

import itertools
import os
import subprocess
from pathlib import Path

import pytest

from events.spec import Confinement
from events.store.home import RunFiles
from subagent_worker.workspace import file_kinds, layout
from subagent_worker.workspace.git import Checkout, Repository, capture
from subagent_worker.workspace.host import WorkspaceSpec


class Folder:
    """A directory as a person or a command uses it."""

    def __init__(self, path: Path):
        self.path = path
        path.mkdir(parents=True, exist_ok=True)

    def __truediv__(self, name):
        return self.path / name

    def write(self, files):
        for name, content in files.items():
            (self / name).parent.mkdir(parents=True, exist_ok=True)
            (self / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return self

    def sh(self, command, env=None):
        done = subprocess.run(
            ["sh", "-ec", command], cwd=self.path, env=env, capture_output=True, check=False
        )
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout.decode().strip()

    def commit(self, files):
        self.write(files).sh("git init -q; git add -A; git commit -qm change")
        return self

    def contents(self, *, with_git=False):
        return {
            str(path.relative_to(self.path)): (
                str(path.readlink()) if path.is_symlink() else path.read_bytes()
            )
            for path in self.path.rglob("*")
            if (path.is_symlink() or path.is_file()) and (with_git or ".git" not in path.parts)
        }


class AgentCheckout(Folder):
    """A checkout as it is laid out where nothing can be mounted."""

    def __init__(self, repository, path, commit):
        spec = WorkspaceSpec(RunFiles(path.parent), repository.origin, Confinement(), {}, None, ())
        fence = path.with_name(f"{path.name}-fence")
        fence.mkdir(parents=True)
        self.checkout = Checkout(repository, path, fence)
        self.base, self._spec = commit, spec
        self.reset(commit)
        super().__init__(path)

    def reset(self, commit):
        self.checkout.reset(commit)
        layout.lay_out(self._spec, self.checkout, "apart", self._spec.origin.shared, set())
        self.checkout.mark_untouched()

    def environment(self, env):
        root, shown = self._spec.root, self._spec.origin.shared
        relocation = layout.relocation(self._spec, self.checkout, root)
        return relocation.environment(env, filter(file_kinds.is_venv, (root / p for p in shown)))

    def snapshot(self):
        return self.checkout.snapshot(self.base, "Work")


class CapturedRun:
    def __init__(self, directory, home, **options):
        self.home = home
        self.origin = capture(directory, home / "repository", **options)
        self.repository = Repository(home / "repository", self.origin)
        self.base = self.origin.base
        self._numbers = itertools.count()

    def agent(self, commit=None):
        return AgentCheckout(
            self.repository, self.home / f"c{next(self._numbers)}", commit or self.base
        )

    def work(self, command, commit=None):
        agent = self.agent(commit)
        agent.sh(command)
        return agent.snapshot()

    def changed(self, commit):
        return {each.path: each.status for each in self.repository.changes(self.base, commit)}


@pytest.fixture
def home(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("GIT_", "XDG_"))]:
        monkeypatch.delenv(name)
    settings = "[user]\nname = Person\nemail = person@example.com\n[protocol]\nallow = always\n"
    home = Folder(tmp_path / "home").write({".gitconfig": settings})
    monkeypatch.setenv("HOME", str(home.path))
    return home


@pytest.fixture
def folder(tmp_path, home):
    return lambda name: Folder(tmp_path / name)


@pytest.fixture
def person(folder):
    return folder("my pröject")


@pytest.fixture
def start(tmp_path, person):
    numbers = itertools.count()

    def start(directory=person.path, home=None, **options):
        return CapturedRun(directory, home or tmp_path / f"run{next(numbers)}", **options)

    return start


@pytest.fixture
def with_submodule(person, folder):
    library = folder("library").commit({"lib.py": "one\n", "other.py": "other\n"})
    library.write({".gitignore": "*.dat\n", "kept.dat": "x"}).sh("git add -f .; git commit -qm x")
    person.commit({"a": "a\n"}).sh(f"git submodule -q add {library.path} lib; git commit -qm lib")
