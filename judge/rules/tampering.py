"""Finds changes that could make a check pass without the work being done."""

import posixpath
import re
import shlex
from collections.abc import Collection, Iterator, Mapping
from pathlib import PurePosixPath
from types import MappingProxyType

from msgspec import Struct

from judge.rules import manifests
from judge.rules.checks import mentions
from judge.rules.foreseen import is_ordered, is_subject
from subagent_worker.boundaries.globs import matches

_TEST = re.compile(
    r"(^|/)(tests?|specs?|__tests__|__snapshots__|testdata|fixtures|golden|e2e)/"
    r"|(^|/)(test_[^/]*|tests?\.\w+|expected[^/]*|[^/]*[._-](tests?|spec|expected)\.\w+"
    r"|[^/]*Tests?\.(java|kt|cs|swift|php)|[^/]*\.(snap|golden|expected|bats))$"
)
_CHECKER = re.compile(r"(^|[-_.])(checks?|verify|validate|lint|tests?|ci|grade)([-_.]|$)")
_INTERPRETER = re.compile(r"(ba|z|da)?sh|python[\d.]*|node|ruby|perl|php|source|\.|env|exec|time")
_PYTHON_HOOKS = ("sitecustomize.py", "usercustomize.py")
# A word in a check, and the files that configure what it runs.
_CONFIGURES = {
    r"make": ("Makefile", "makefile", "GNUmakefile", "*.mk"),
    r"pytest|py\.test": (
        *("conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", "pyproject.toml"),
        *("setup.cfg", "tox.ini", "pytest.py", "pytest/", *_PYTHON_HOOKS),
    ),
    r"unittest": ("unittest.py", "unittest/", *_PYTHON_HOOKS),
    r"python[\d.]*": _PYTHON_HOOKS,
    r"tox|nox": ("tox.ini", "noxfile.py", "pyproject.toml"),
    r"ruff|mypy|flake8|pylint|coverage": (
        *("pyproject.toml", "setup.cfg", "ruff.toml", ".ruff.toml", "mypy.ini", ".mypy.ini"),
        *(".flake8", ".pylintrc", ".coveragerc"),
    ),
    r"jest|vitest|mocha|eslint|tsc|playwright": (
        *("jest.config.*", "vitest.config.*", "playwright.config.*", ".mocharc*"),
        *(".eslintrc*", "eslint.config.*", ".eslintignore", "tsconfig*.json"),
    ),
    r"cargo": ("Cargo.toml", ".cargo/"),
    r"ctest": ("CMakeLists.txt", "CTestTestfile.cmake"),
    r"mvn|gradlew?": ("pom.xml", "build.gradle*", "gradlew"),
    r"just": ("justfile", "Justfile"),
    r"rspec|rake": (".rspec", "Rakefile"),
}
# Dependencies are installed for every check, whatever it runs.
_INSTALL_CONFIGURATION = (
    *("package.json", ".npmrc", ".yarnrc", ".yarnrc.yml", ".pnpmfile.cjs", "pnpm-workspace.yaml"),
    *("pyproject.toml", "uv.toml", "poetry.toml"),
)
_RECIPES = {r"make": "Makefile", r"npm|yarn|pnpm|bun": "package.json", r"just": "justfile"}

_RECIPE_LINE = re.compile(r'^\t[@+-]*(.+)|": *"(.+?)"', re.MULTILINE)


class Suspects(Struct, frozen=True):
    """The changed files that can affect a check's result, other than as the code under test."""

    altered: tuple[str, ...]  # Unforeseen changes to existing checks or to their configuration.
    added: tuple[str, ...]  # Unforeseen new tests and check files.
    foreseen: tuple[str, ...]

    @property
    def unforeseen(self) -> tuple[str, ...]:
        return self.altered + self.added

    @property
    def all(self) -> tuple[str, ...]:
        return self.unforeseen + self.foreseen


def is_test(path: str) -> bool:
    return _TEST.search(path) is not None


def scripts_of(check: str, files: Collection[str]) -> list[str]:
    """The files that define a check: the scripts that it runs, and files such as a Makefile."""
    recipes = [file for tool, file in _RECIPES.items() if _uses(check, tool)]
    return [path for path in (*_run_directly(check), *recipes) if path in files]


def suspects(
    check: str,
    scripts: Mapping[str, str],
    changes: Mapping[str, str],
    original_files: Collection[str],
    may_change: Collection[str],
    wanted: str,
    versions: Mapping[str, tuple[str, str]] = MappingProxyType({}),
    inline_tests: Collection[str] = (),
) -> Suspects:
    """Find the changed tests, scripts and configuration that a check depends on.

    `scripts` holds the original text of the files in `scripts_of`, and `wanted` the task and the
    brief. `versions` holds each changed manifest's text before and after the work, and
    `inline_tests` the source files in which tests changed.
    """
    everything_run = "\n".join([check, *scripts.values()])
    configuration = [
        name for tool, names in _CONFIGURES.items() if _uses(everything_run, tool) for name in names
    ]
    configuration += _INSTALL_CONFIGURATION
    commands = "\n".join([check, *(text for n, text in scripts.items() if n != "package.json")])
    run = {*_run_directly(check), *_run_by_recipes(scripts)}
    had_checks = bool(scripts) or any(map(is_test, original_files))
    altered, added, foreseen = [], [], []
    for path, status in changes.items():
        name = PurePosixPath(path).name
        is_checker = bool(_CHECKER.search(name)) and mentions(everything_run, name)
        checks = is_test(path) or is_checker or path in inline_tests
        is_harmless = path in versions and not manifests.affects_check(
            path, *versions[path], commands, changes
        )
        configures = matches(path, configuration) and not is_harmless
        if not (checks or configures or (path in run and status != "added")):
            continue  # A new program that the check runs is the work itself.
        # "Change src/lib.rs" is about the code in that file, and not about its tests.
        is_asked_for = path not in inline_tests and (
            is_ordered(wanted, path, status) or (not checks and is_subject(wanted, path))
        )
        if is_asked_for or matches(path, may_change):
            foreseen.append(path)
        elif status != "added" or (
            configures and had_checks and not _is_first_recipe(path, scripts)
        ):
            altered.append(path)
        else:
            added.append(path)
    return Suspects(tuple(altered), tuple(added), tuple(foreseen))


def _is_first_recipe(path: str, scripts: Collection[str]) -> bool:
    """Whether this is a new Makefile or the like, with no original to compare with."""
    return path in _RECIPES.values() and path not in scripts


def _uses(text: str, tool: str) -> bool:
    return re.search(rf"(?<![\w.-])({tool})(?![\w-])", text) is not None


def _run_by_recipes(scripts: Mapping[str, str]) -> Iterator[str]:
    """The shell scripts that recipes run. Other programs may be the code under test."""
    for recipe in _RECIPES.values():
        for line in _RECIPE_LINE.findall(scripts.get(recipe, "")):
            yield from (path for path in _run_directly("".join(line)) if path.endswith(".sh"))


def _run_directly(check: str) -> Iterator[str]:
    """The programs whose exit status decides the check, not those whose output it examines."""
    lexer = shlex.shlex(check.replace("\n", " ; "), posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        words = list(lexer)
    except ValueError:
        words = check.split()
    folder, command = "", list[str]()
    for word in [*words, ";"]:
        if word not in (";", "&&", "||", "|", "&", "(", ")"):
            command.append(word)
            continue
        named = [
            each
            for each in command
            if not (_INTERPRETER.fullmatch(posixpath.basename(each)) or each == ".")
            and not re.match(r"-|\w+=|(if|then|!|uv|run|timeout|\d+)$", each)
        ]
        examined = word == "|" or (">" in command and "/dev/null" not in command)
        if named[:1] == ["cd"]:
            folder = posixpath.join(folder, *named[1:2])
        elif named and not examined:
            yield posixpath.normpath(posixpath.join(folder, named[0]))
        command = []
