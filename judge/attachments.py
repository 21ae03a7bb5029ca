"""Keeps the files that the judge offers as evidence, such as screenshots."""

import io
import os
import posixpath

from events.decoding import to_text
from events.store.blobs import Blobs
from events.text import one_line, well_formed
from events.vocabulary.judge import Attached, MediaType
from subagent_worker.refusal import Refused
from subagent_worker.sandbox.supervisor.masking import mask
from subagent_worker.workspace.files.access import refusing
from subagent_worker.workspace.files.images import load_image
from subagent_worker.workspace.workspace import Workspace

MOST_BYTES = 20 * 2**20


def attach(workspace: Workspace, blobs: Blobs, exam: str, criterion: str, name: str) -> Attached:
    """Store a file as the judge's commands see it. This blocks, and may raise `Refused`."""
    path = workspace.resolve(name)
    with (
        workspace.files() as files,
        refusing(path),
        files.open_entry(files.readable_path(path)) as entry,
    ):
        content = os.pread(entry, MOST_BYTES + 1, 0)
    if len(content) > MOST_BYTES:
        raise Refused(f"{name} has over 20 MB. Keep the part that matters.")
    media_type: MediaType
    if image := load_image(io.BytesIO(content)):
        content, media_type = image.data, image.media_type
    else:
        text = mask(to_text(content), workspace.host.secrets)
        content, media_type = well_formed(text).encode(), "text/plain"
    label = one_line(posixpath.basename(name))
    return Attached(exam, criterion, label, blobs.put(content), media_type)
