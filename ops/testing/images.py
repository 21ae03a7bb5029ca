"""The API's limits on images, and what an image costs."""

import base64
import io
from collections.abc import Sequence
from functools import lru_cache

from PIL import Image

from ops.testing.errors import HttpError, require
from ops.testing.request import Json

MAX_BYTES = 5 * 1024 * 1024
MAX_COUNT = 100
MAX_SIDE = 8000
MANY = 20
MAX_SIDE_AMONG_MANY = 2000


def check_images(images: Sequence[tuple[str, Json]]) -> None:
    """Check every image of a request, each given with its place in the body."""
    require(len(images) <= MAX_COUNT, f"too much media: {len(images)} images > {MAX_COUNT}")
    many = len(images) > MANY
    max_side = MAX_SIDE_AMONG_MANY if many else MAX_SIDE
    for place, block in images:
        data, media_type = block["source"]["data"], block["source"]["media_type"]
        where = f"{place}.image.source.base64"
        require(
            len(data) <= MAX_BYTES,
            f"{where}: image exceeds 5 MB maximum: {len(data)} bytes > {MAX_BYTES} bytes",
        )
        actual_type, width, height = _inspect(data)
        require(
            actual_type == media_type,
            f"{where}.data: Image does not match the provided media type {media_type}",
        )
        require(
            max(width, height) <= max_side,
            f"{where}.data: At least one of the image dimensions exceed max allowed size"
            f"{' for many-image requests' if many else ''}: {max_side} pixels",
        )


def image_tokens(block: Json) -> int:
    _, width, height = _inspect(block["source"]["data"])
    return min(width * height // 750 + 1, 1600)


@lru_cache(maxsize=MAX_COUNT)
def _inspect(data: str) -> tuple[str | None, int, int]:
    try:
        with Image.open(io.BytesIO(base64.b64decode(data, validate=True))) as image:
            return Image.MIME.get(image.format or ""), image.width, image.height
    except (ValueError, OSError, Image.DecompressionBombError):
        raise HttpError(400, "Could not process image") from None
