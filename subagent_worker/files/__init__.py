"""What the read, write and edit tools do, inside the same walls as commands."""

from .changes import Change, plan_edit, plan_write
from .landing import discard, land, stage
from .paging import page
from .pictures import Picture
from .reading import read_file
from .refusal import FileRefused

__all__ = [
    "Change",
    "FileRefused",
    "Picture",
    "discard",
    "land",
    "page",
    "plan_edit",
    "plan_write",
    "read_file",
    "stage",
]
