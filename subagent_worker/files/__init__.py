"""What the read, write and edit tools do, inside the same walls as commands."""

from .access import Filesystem
from .changes import Change, plan_edit, plan_write
from .landing import land, land_from_desk, stage
from .paging import page
from .pictures import Picture
from .reading import read_file
from .refusal import FileRefused

__all__ = [
    "Change",
    "FileRefused",
    "Filesystem",
    "Picture",
    "land",
    "land_from_desk",
    "page",
    "plan_edit",
    "plan_write",
    "read_file",
    "stage",
]
