"""The `perennial` command inside the test's own process, which spares it a start."""

import asyncio
import json
from contextlib import chdir

from click.testing import CliRunner

from ops.cli import perennial


async def typed(directory, *arguments, input=None):
    """A `ReportableError` is raised, where the real command would print it."""
    options = {"input": input, "catch_exceptions": False, "standalone_mode": False}
    with chdir(directory):
        return await asyncio.to_thread(
            CliRunner().invoke, perennial, list(map(str, arguments)), **options
        )


async def printed_json(directory, *arguments, **options):
    return json.loads((await typed(directory, *arguments, "--json", **options)).stdout)
