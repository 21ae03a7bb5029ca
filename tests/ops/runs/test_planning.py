"""The workflow and the roles that a run gets from its settings."""

import json

import pytest

from judge.tools import TOOLS
from ops.runs import planning


@pytest.mark.parametrize("role", planning.BUILT_IN_ROLES.values())
def test_the_fixed_prefix_of_every_role_is_small(role):
    tools = [TOOLS.definitions[name] for name in role.tools]

    assert len(role.prompt) + len(json.dumps(tools)) < 3000 * 2.5  # Even at 2.5 bytes a token.
