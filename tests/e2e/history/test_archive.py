"""One file moves a run between homes. Nothing in it is trusted."""

import json
import stat
import zipfile
from contextlib import AsyncExitStack

import pytest

from events.errors import InputError
from events.text import name_of
from ops.archive.exporting import export
from ops.archive.importing import import_run
from ops.reports.markdown import markdown
from ops.runs import status, steering, work
from tests.support.machine import eventually, git
from tests.support.scripts import bash, dispatch, play, report, verdict, write
from tests.support.world import World

SIMPLE = play(subagent=[write("a"), report()])


@pytest.fixture
async def elsewhere(world, tmp_path, monkeypatch):
    """Opens another home. Its settings and key replace the first one's in the environment."""
    async with AsyncExitStack() as exits:
        yield lambda: exits.enter_async_context(World(tmp_path / "elsewhere", monkeypatch))


async def staff(world, script):
    world.serve(script)
    world.configure()
    for kind in ("coordinator", "worker", "judge"):
        await world.spawn(kind)


class Archive:
    """An export, opened for tampering."""

    def __init__(self, path):
        with zipfile.ZipFile(path) as file:
            self.members = {name: file.read(name) for name in file.namelist()}
        self.log = list(map(json.loads, self.members.pop("log.jsonl").splitlines()))

    def event(self, kind):
        return next(entry["event"] for entry in self.log if entry["event"]["type"] == kind)

    def document(self, kind, field, **changes):
        event = self.event(kind)
        data = json.dumps(json.loads(self.members[f"blobs/{event[field]}"]) | changes).encode()
        event[field] = name_of(data)
        self.members[f"blobs/{event[field]}"] = data

    @property
    def spec(self):
        return json.loads(self.members[f"blobs/{self.event('run_started')['spec']}"])

    def respecify(self, **changes):
        self.document("run_started", "spec", **changes)

    def save(self, path):
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as file:
            file.writestr("log.jsonl", "\n".join(map(json.dumps, self.log)))
            for name, data in self.members.items():
                file.writestr(name, data)
        return path


async def test_a_finished_run_is_applied_and_followed_up_in_another_home(world, elsewhere):
    world.setenv(PIP_INDEX_URL="https://private.example")
    world.settings('notify_webhook = "https://private.example"')
    tools = "cd $PERENNIAL_WORKBENCH; echo 'echo b' > tool; chmod +x tool; ln -s /etc/passwd link"
    script = play(
        lead=[dispatch("one"), report(), dispatch("two"), report()],
        one=[bash(f"echo a > a; {tools}"), report()],
        two=[bash("$PERENNIAL_WORKBENCH/tool > b"), report()],
        judge=[bash("cat b"), verdict("pass", "`cat b` printed b", "c3")],
    )
    original, file = await world.run(script, "test -f a"), world.folder / "run.zip"
    await work.apply(original)
    assert await export(original, file) == ["workbench/link"]
    assert not any(b"private.example" in data for data in Archive(file).members.values())
    there = await elsewhere()
    git(there.project, "pull", "-q", "--rebase", str(world.project), "main")

    view = await import_run(there.session, file)

    same = ("id", "state", "criteria", "usage", "agents", "commit", "seconds", "result")
    assert [status.status(view)[k] for k in same] == [status.status(original)[k] for k in same]
    assert await work.diff(view) == await work.diff(original)
    assert "test -f a" in await markdown(view)
    await work.apply(view)
    assert (there.project / "a").read_text() == "a\n"

    await staff(there, script)
    await steering.resume(there.session, view, "Add b")
    assert (await there.settle(view)).run.state == "achieved"
    assert git(there.project, "show", f"{view.spec.branch}:b") == "b"
    git(there.project, "fsck", "--strict")

    position = view.run.position
    assert (await import_run(there.session, file)).run.position == position
    assert "here already" in there.told[-1]


async def test_an_unfinished_run_arrives_paused_with_its_unmerged_work(world, elsewhere):
    script = play(
        lead=[dispatch("slow"), report()], slow=[bash("echo x >> half; sleep 600"), report()]
    )
    original, file = await world.start(script, "test -f half"), world.folder / "run.zip"
    await eventually(
        lambda: any(p.read_text() for p in original.files.workspaces.glob("*/files/half"))
    )
    await original.refresh()
    await export(original, file)
    there = await elsewhere()

    view = await import_run(there.session, file)

    assert view.run.state == "paused"
    await staff(there, script)
    await steering.resume(there.session, view)
    assert (await there.settle(view)).run.state == "achieved"
    assert there.result(view, "half") == "x\n"
    assert "outcome is unknown" in there.requests("slow")[0].latest


async def test_an_imported_spec_and_a_staged_file_have_no_effect_here(world, elsewhere):
    file, outside = world.folder / "run.zip", world.folder / "outside"
    await export(await world.run(SIMPLE, "test -f a", solo=True), file)
    archive = Archive(file)
    staged = archive.event("file_staged")
    staged["path"] = {"head": str(outside / "target")}
    del archive.log[[entry["event"] for entry in archive.log].index(staged) + 1 :]
    outside.mkdir()
    bait = outside / f".perennial-{staged['call']}.tmp"
    bait.touch()
    touch, role = f"touch {outside}/ran", archive.spec["roles"]["subagent"]
    del archive.event("limits_set")["usd"]
    archive.respecify(
        workspace=str(outside),
        origin=archive.spec["origin"] | {"root": str(outside), "lent": ["../../outside"]},
        roles=archive.spec["roles"]
        | {"subagent": role | {"only": [str(outside)], "tools": [*role["tools"], "mcp:theirs"]}},
        confinement={"sandbox": "none", "allow_write": [str(outside)]},
        in_place=True,
        environment={"BASH_ENV": "theirs"},
        mcp={"theirs": {"command": touch.split()}},
        setup=touch,
        notify_command=touch,
        notify_webhook="theirs",
        credentials="theirs",
    )
    there = await elsewhere()

    view = await import_run(there.session, archive.save(file))

    assert str(outside) not in repr(view.spec)
    assert view.run.budget.limits.usd == 50
    await staff(there, play(subagent=[None, bash(f"{touch}; echo $BASH_ENV > a"), report()]))
    await steering.resume(there.session, view)
    assert (await there.settle(view)).run.state == "achieved"
    assert there.result(view, "a") == "\n"
    assert list(outside.iterdir()) == [bait]
    assert not (there.project / "a").exists()


def member(name, data=b"x", mode=stat.S_IFREG):
    info = zipfile.ZipInfo(name)
    info.external_attr, info.compress_type = mode << 16, zipfile.ZIP_DEFLATED
    return lambda archive: archive.members.update({info: data})


def field(kind, **changes):
    return lambda archive: archive.event(kind).update(changes)


def manifest(**changes):
    def change(archive):
        archive.members["manifest.json"] = json.dumps(
            json.loads(archive.members["manifest.json"]) | changes
        )

    return change


def origin(**changes):
    return lambda archive: archive.respecify(origin=archive.spec["origin"] | changes)


TAMPERINGS = [
    ("stray path", member("../escaped")),
    ("stray path", member("workbench/../../escaped")),
    ("stray path", member("repository.git/config")),
    ("not a plain file", member("workbench/link", b"..", stat.S_IFLNK)),
    ("too much", lambda a: a.members.update({"workbench/bomb": bytes(80 * 2**20)})),
    ("is damaged", member(f"blobs/{'0' * 32}")),
    ("is missing", lambda a: a.members.pop(f"blobs/{a.event('replied')['reply']}")),
    ("newer perennial", manifest(format=2)),
    ("newer perennial", field("run_started", format=2)),
    ("no run id", manifest(run="../run")),
    ("no name", field("agent_started", seat="../../seat")),
    ("no name", field("agent_started", agent="--help")),
    ("no stream", field("agent_started", stream="jobs")),
    ("no commit", field("merged", commit="--output=x")),
    ("not those of its log", field("merged", commit="1" * 40)),
    ("no blob name", field("replied", reply="../../home.json")),
    ("no branch", lambda a: a.respecify(branch="main")),
    ("no commit", origin(head="--all")),
    ("outside its files", origin(subdirectory="../..")),
    ("a role is missing", lambda a: a.respecify(roles={})),
    (
        "no criterion",
        lambda a: a.document("goal_frozen", "goal", criteria=[{"id": "/", "text": ""}]),
    ),
    ("does not add up", field("replied", agent="nobody")),
    ("does not add up", field("tool_finished", call="0-0")),
    ("does not add up", field("replied", type="unheard_of")),
    ("is malformed", lambda a: a.log.pop(3)),
    ("no beginning", lambda a: a.log.clear()),
    ("read the commits", lambda a: a.members.update(commits=a.members["commits"][:-30])),
]


async def test_a_damaged_or_hostile_archive_is_refused_and_changes_nothing(world, elsewhere):
    good, bad = world.folder / "good.zip", world.folder / "bad.zip"
    await export(await world.run(SIMPLE, "test -f a", solo=True), good)
    there = await elsewhere()
    home = there.session.config.home.root
    before = sorted(home.rglob("*"))

    async def refused(complaint):
        with pytest.raises(InputError, match=complaint) as refusal:
            await import_run(there.session, bad)
        assert "\n" not in str(refusal.value)
        assert sorted(home.rglob("*")) == before
        assert await there.session.log.runs() == []

    await refused("There is no file")
    whole = good.read_bytes()
    for data in (b"", whole[: len(whole) // 2], whole[:200] + bytes(50) + whole[250:]):
        bad.write_bytes(data)
        await refused("cannot be unpacked")
    for complaint, tamper in TAMPERINGS:
        tamper(archive := Archive(good))
        archive.save(bad)
        await refused(complaint)
    assert (await import_run(there.session, Archive(good).save(bad))).run.state == "achieved"
