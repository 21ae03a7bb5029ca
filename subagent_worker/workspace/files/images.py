"""Converts an image file to a format and size that the model API accepts."""

import io
import re
from typing import BinaryIO, Literal

from msgspec import Struct

_LONGEST_SIDE = 1568
_MOST_BYTES = 3_500_000  # The API allows 5 MB, in base64.
_MOST_PIXELS = 80_000_000
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP")
_SIGNATURE = re.compile(rb"\x89PNG\r\n\x1a\n|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP", re.DOTALL)


class EncodedImage(Struct, frozen=True):
    media_type: Literal["image/png", "image/jpeg"]
    data: bytes


def looks_like_image(sample: bytes) -> bool:
    return _SIGNATURE.match(sample) is not None


def load_image(file: BinaryIO) -> EncodedImage | None:
    """Decode and re-encode an image, to catch damage early. Return None if damaged or too large."""
    from PIL import Image, ImageOps  # Most processes never see an image.

    try:
        with Image.open(file, formats=_FORMATS) as source:
            if source.width * source.height > _MOST_PIXELS:
                return None
            is_photo = source.format == "JPEG"
            image = ImageOps.exif_transpose(source)
            image = image.convert("RGBA" if source.has_transparency_data else "RGB")
    except (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError):
        return None
    image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    if not is_photo:
        image.save(lossless := io.BytesIO(), "PNG")
        if lossless.tell() <= _MOST_BYTES:
            return EncodedImage("image/png", lossless.getvalue())
    image.convert("RGB").save(lossy := io.BytesIO(), "JPEG", quality=85)
    return EncodedImage("image/jpeg", lossy.getvalue())
