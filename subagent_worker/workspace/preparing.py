"""Makes a workspace ready for commands: its commit, its dependencies, and `setup`."""

import asyncio
import secrets
from collections.abc import Sequence

from msgspec import Struct, structs

from events.documents import HiddenFile
from events.text import abridge
from subagent_worker.workspace import hidden_files, installing
from subagent_worker.workspace.installing import InstallFailed
from subagent_worker.workspace.workspace import Workspace


class Problems(Struct, frozen=True):
    """What failed, with its output. The workspace can still be used."""

    install: str = ""
    setup: str = ""


async def prepare(
    workspace: Workspace, commit: str, *, clean: bool = True, hidden: Sequence[HiddenFile] = ()
) -> Problems:
    """Check out, install and run `setup`. If not `clean`, use the person's build instead."""
    install, problems = None, Problems()
    try:
        install = await installing.ensure_install(workspace, commit)
    except InstallFailed as failure:
        problems = Problems(f"Installing the dependencies failed:\n{abridge(str(failure), 3000)}")
    await workspace.reset(commit, install, with_outputs=not clean)
    if hidden:  # After the install, which agents share, and before `setup`, which may build them.
        top, subdirectory = workspace.checkout.path, workspace.spec.origin.subdirectory
        await asyncio.to_thread(hidden_files.lay_over, top, subdirectory, hidden)
    setup = workspace.spec.setup
    if setup and clean and not (install and install.did_setup):
        name = f"setup-{secrets.token_hex(4)}"
        if (output := await installing.run_setup_command(workspace, name, setup)) is not None:
            text = f"The set-up command `{setup}` failed:\n{abridge(output, 3000)}"
            problems = structs.replace(problems, setup=text)
    await asyncio.to_thread(_mark_ready, workspace)
    return problems


def _mark_ready(workspace: Workspace) -> None:
    assert workspace.layout
    workspace.set_layout(structs.replace(workspace.layout, state="ready"))
    with workspace.files():  # Starting the sandbox makes mount points, which are no one's change.
        workspace.checkout.mark_untouched()
