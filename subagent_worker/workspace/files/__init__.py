"""Implements the read, write and edit tools, under the same access policy as commands."""

from subagent_worker.workspace.files.access import Filesystem
from subagent_worker.workspace.files.atomic_write import move_from_fence, move_into_place, stage
from subagent_worker.workspace.files.changes import Change, plan_edit, plan_write
from subagent_worker.workspace.files.images import EncodedImage
from subagent_worker.workspace.files.paging import page
from subagent_worker.workspace.files.reading import read_file
