import pytest

from events.errors import InputError, ReportableError
from ops.stack.host import PROGRAMS
from subagent_worker.sandbox import Programs, Sandbox, choose_sandbox, probe


@pytest.fixture
def fake(tmp_path):
    def make(script, name="bwrap"):
        program = tmp_path / name
        program.write_text(f"#!/bin/bash\n{script}\n")
        program.chmod(0o755)
        return lambda: str(program)

    return make


def test_bubblewrap_comes_first_with_all_that_it_can_do(tmp_path):
    sandbox, reasons = choose_sandbox(PROGRAMS, tmp_path)
    assert (sandbox.kind, sandbox.differences(), reasons) == ("bubblewrap", [], [])


def test_a_bwrap_without_overlays_and_a_broken_pasta_are_done_without(tmp_path, fake):
    old = fake(f'[[ "$*" != *--overlay* ]] && exec {PROGRAMS.bubblewrap()} "$@"')
    sandbox, _ = choose_sandbox(Programs(old, old, fake("exit 1", "pasta")), tmp_path)
    assert sandbox == Sandbox("bubblewrap", old())
    assert len(sandbox.differences()) == 3


def test_a_bwrap_without_permission_gives_way_to_landlock_with_the_reason(tmp_path, fake):
    denied = fake("echo 'uid map: Permission denied' >&2; exit 1")
    sandbox, [reason] = choose_sandbox(Programs(denied, denied), tmp_path)
    assert sandbox.describe().startswith("Landlock")
    assert reason.startswith("bubblewrap does not work") and "uid map: Permission denied" in reason


def test_a_bwrap_that_fails_in_silence_is_reported_and_not_retried(tmp_path, fake):
    with pytest.raises(InputError, match="exited without a message"):
        probe("bubblewrap", Programs(fake("exit 1")), tmp_path)


def test_a_bwrap_that_confines_nothing_is_found_out(tmp_path, fake):
    lax = fake(f'exec {PROGRAMS.bubblewrap()} "${{@/#--ro-bind/--bind}}"')
    with pytest.raises(InputError, match="a write outside the sandbox succeeded"):
        probe("bubblewrap", Programs(lax), tmp_path)


def test_a_named_sandbox_is_not_swapped_for_another(tmp_path):
    def missing():
        raise ReportableError("it could not be installed")

    sandbox, [reason] = choose_sandbox(Programs(missing), tmp_path, "bubblewrap")
    assert (sandbox.kind, "could not be installed" in reason) == ("none", True)


def test_an_unknown_name_lists_the_known_ones(tmp_path):
    with pytest.raises(InputError, match="auto, bubblewrap, landlock"):
        choose_sandbox(PROGRAMS, tmp_path, "jail")
