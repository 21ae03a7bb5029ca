import pytest

from events.errors import PerennialError, UsageError
from subagent_worker.sandbox import Sandbox, choose_sandbox, probe


@pytest.fixture
def fake_bwrap(tmp_path):
    def make(script):
        program = tmp_path / "bwrap"
        program.write_text(f"#!/bin/sh\n{script}\n")
        program.chmod(0o755)
        return lambda: str(program)

    return make


def test_bubblewrap_comes_first(bwrap):
    assert choose_sandbox(lambda: bwrap) == (Sandbox("bubblewrap", bwrap), [])


def test_a_bwrap_without_permission_gives_way_to_landlock_with_the_reason(fake_bwrap):
    sandbox, reasons = choose_sandbox(fake_bwrap("echo 'uid map: Permission denied' >&2; exit 1"))
    assert sandbox.describe().startswith("Landlock")
    assert reasons == ["bubblewrap does not work here: uid map: Permission denied"]


def test_a_bwrap_that_puts_up_no_wall_is_found_out(fake_bwrap):
    find = fake_bwrap('until [ "${1##*/}" = bash ]; do shift; done; exec "$@"')
    with pytest.raises(UsageError, match="a write outside the walls succeeded"):
        probe("bubblewrap", find)


def test_a_named_sandbox_is_not_swapped_for_another():
    def missing():
        raise PerennialError("it could not be installed")

    sandbox, [reason] = choose_sandbox(missing, "bubblewrap")
    assert (sandbox.kind, "could not be installed" in reason) == ("none", True)


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(UsageError, match="auto, bubblewrap, landlock"):
        choose_sandbox(str, "jail")
