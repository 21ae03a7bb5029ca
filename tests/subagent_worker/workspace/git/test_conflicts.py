"""A conflict looks as it does in git, with named sides."""

import pytest

LINES = "".join(f"{n}\n" for n in range(1, 21))
FIRST = 'sub-1 ("Äpfel")'


@pytest.fixture
def run(person, start):
    person.commit({"a": LINES, "b": "b\n", "image": b"\0base"})
    return start()


def clash(run, first, second):
    """The checkout of the agent that comes second. A bystander's work is merged between them."""
    merge, base = run.repository.merge, run.base
    earlier = merge(base, base, run.work(first), "First")
    head = merge(earlier, base, run.work("touch other"), "Other")
    conflict = merge(head, base, run.work(second), "Second", {earlier: FIRST, head: "sub-2"})
    return conflict, rebuilt(run, conflict, conflict.commit, head)


def rebuilt(run, conflict, commit, head):
    agent = run.agent(commit)
    agent.checkout.show_conflict(conflict.commit, commit)
    agent.base = head
    return agent


def status(agent):
    return set(agent.sh("git status --short").splitlines())


def left(run, agent, conflict):
    return run.repository.unresolved(agent.snapshot(), conflict.paths, conflict.commit)


def test_the_sides_are_named_and_git_can_show_and_choose_them(run):
    conflict, agent = clash(run, "echo one > b", "echo uno > b; touch new")

    assert conflict.facts.endswith(f"conflict:\n- b, with the run's work from {FIRST}")
    assert agent.sh("cat b") == (
        f"<<<<<<< the run's work from {FIRST}\none\n=======\nuno\n>>>>>>> your work"
    )
    assert status(agent) == {"UU b", "A  new"}
    assert "You have unmerged paths" in agent.sh("git status")
    assert agent.sh("git diff").startswith("diff --cc b")
    assert agent.sh("git show :1:b :2:b :3:b").split() == ["b", "one", "uno"]
    assert left(run, agent, conflict) == ["b"]
    assert agent.sh("git checkout --ours b; cat b; git checkout --theirs b; cat b") == "one\nuno"

    agent.sh("git add b; git commit --no-edit")
    assert left(run, agent, conflict) == []
    merged = run.repository.merge(agent.base, agent.base, agent.snapshot(), "Second")
    assert run.changed(merged) == {"b": "modified", "new": "added", "other": "added"}
    assert run.repository.store.parents(merged) == [agent.base]


@pytest.mark.parametrize(
    ("first", "second", "shown", "told", "blocks"),
    [
        (r"printf '\0x' > image", r"printf '\0y' > image", "UU image|?? image~yours", "yours", 1),
        ("ln -s x link", "ln -s y link", "AA link|?? link~yours", "cannot hold markers", 1),
        ("rm b", "echo y > b", "DU b", "deleted in the run's work and modified in your work", 0),
        ("echo x > b", "rm b", "UD b", "deleted in your work", 0),
        ("mv a x", "mv a y", "DD a|AU x|UA y", "to x in the run's work and to y in your work", 0),
        ("rm a", "mv a y", "DU y", "but deleted in the run's work", 0),
        ("echo x > a", "sed -i 1s/1/y/ a; mv a y", "D  a|UU y", "- y, with", 1),
        ("echo x > n", "mkdir n; echo y > n/y", "AU n~run|D  n|A  n/y", "to n~run instead", 1),
        ("mkdir n; echo x > n/x", "echo y > n", "UA n~yours", "Give it a proper name", 1),
    ],
)
def test_every_kind_of_conflict_is_shown_and_told(run, first, second, shown, told, blocks):
    conflict, agent = clash(run, first, second)

    assert status(agent) == set(shown.split("|"))
    assert told in conflict.facts and FIRST in conflict.facts and "sub-2" not in conflict.facts
    assert len(left(run, agent, conflict)) == blocks
    assert bool(run.repository.unnoticed(agent.snapshot(), conflict.commit)) != blocks


def test_choosing_one_of_two_new_names_settles_both(run):
    conflict, agent = clash(run, "mv a x", "mv a y")
    agent.sh("rm x")
    assert run.repository.unnoticed(agent.snapshot(), conflict.commit) == []


def test_markers_count_in_a_file_whose_name_no_event_can_hold(run):
    conflict, agent = clash(run, r"echo x > $(printf 'p\fq')", r"echo y > $(printf 'p\fq')")
    stored = "\n".join(conflict.paths).splitlines()
    assert run.repository.unresolved(agent.snapshot(), stored, conflict.commit) == ["p\fq"]


def test_both_versions_of_a_binary_file_are_there(run):
    conflict, agent = clash(run, r"printf '\0x' > image", r"printf '\0y' > image")
    assert [agent.contents()[name] for name in ("image", "image~yours")] == [b"\0x", b"\0y"]
    agent.sh("rm image~yours")
    assert left(run, agent, conflict) == []
    assert status(rebuilt(run, conflict, agent.snapshot(), agent.base)) == set()


def test_a_rebuilt_checkout_shows_what_is_left_to_resolve(run):
    conflict, agent = clash(run, "echo x | tee a b", "echo y | tee a b")
    agent.sh("echo both > a; echo more >> b")
    assert status(rebuilt(run, conflict, agent.snapshot(), agent.base)) == {"M  a", "UU b"}


@pytest.mark.parametrize(
    "command", ["git checkout --merge b", "git merge --abort; ! git merge your-work"]
)
def test_markers_that_the_agents_git_writes_count_too(run, command):
    conflict, agent = clash(run, "echo one > b", "echo uno > b")
    agent.sh(command)
    assert left(run, agent, conflict) == ["b"]


def test_example_markers_do_not_count(run):
    conflict, agent = clash(run, "echo '<<<<<<< ours' > b", "echo '>>>>>>> your work, say' > b")
    agent.sh("git show :2:b :3:b > b; echo '<<<<<<< HEAD' >> b")
    assert left(run, agent, conflict) == []


def test_a_label_keeps_a_file_in_its_encoding(run):
    _, agent = clash(run, r"printf 'caf\351\n' > b", "echo y > b")
    assert (agent / "b").read_text("latin-1").splitlines()[0].endswith('sub-1 ("?pfel")')


def test_a_conflict_of_the_last_release_is_still_guarded(run):
    old = run.work(f"printf '<<<<<<< {run.base}\\nx\\n' > b; echo x > n~{run.base}")
    agent, paths = run.agent(old), ["b", f"n~{run.base}"]
    agent.checkout.show_conflict(old, old)
    assert run.repository.unresolved(agent.snapshot(), paths, old) == paths
