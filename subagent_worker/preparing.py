"""Makes a seat ready for commands: its commit, the dependencies for that, and `setup`."""

import asyncio
import secrets

from msgspec import Struct, structs

from events.text import abridge
from subagent_worker import installing
from subagent_worker.installing import InstallFailed
from subagent_worker.seat import Seat


class Problems(Struct, frozen=True):
    """Each says what failed, with its output. The seat can be used regardless."""

    install: str = ""
    setup: str = ""


async def prepare(seat: Seat, commit: str, *, clean: bool = True) -> Problems:
    """Unless `clean`, the person's own build output stands in for `setup`."""
    if seat.in_place:
        return Problems()
    install, problems = None, Problems()
    try:
        install = await installing.provide(seat, commit)
    except InstallFailed as failure:
        problems = Problems(f"Installing the dependencies failed:\n{abridge(str(failure), 3000)}")
    await seat.reset(commit, install, with_outputs=not clean)
    setup = seat.spec.setup
    if setup and clean and not (install and install.did_setup):
        name = f"setup-{secrets.token_hex(4)}"
        if (output := await installing.failure_of(seat, name, setup)) is not None:
            text = f"The set-up command `{setup}` failed:\n{abridge(output, 3000)}"
            problems = structs.replace(problems, setup=text)
    await asyncio.to_thread(_mark_ready, seat)
    return problems


def _mark_ready(seat: Seat) -> None:
    assert seat.layout
    seat.set_layout(structs.replace(seat.layout, state="ready"))
    with seat.files():  # Starting the sandbox makes mount points, which are no one's change.
        seat.checkout.mark_untouched()
