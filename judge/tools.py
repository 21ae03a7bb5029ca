"""Every tool that a role can have: the worker's own, and those for brief, goal and verdict."""

from judge.brief_tool import submit_brief
from judge.goal_tools import propose, submit_goal
from judge.verdict import verdict
from subagent_worker.tools.toolbox import BUILT_IN, Toolbox

TOOLS = Toolbox(*BUILT_IN, submit_brief, submit_goal, propose, verdict)
