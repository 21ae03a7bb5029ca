"""Signatures that bind a thinking block to its content, its history, the model and the key.

They are computed, not remembered, so they hold across restarts of the stand-in.
"""

import hmac

import msgspec

from ops.testing.request import Json

# Each kind of thinking block, and the field that carries its signature.
THINKING = {"thinking": "signature", "redacted_thinking": "data"}


def signed(blocks: list[Json], *, history: bytes, model: str, key: str) -> list[Json]:
    """The blocks of one reply, with the right signature on each thinking block."""
    positions = [index for index, block in enumerate(blocks) if block["type"] in THINKING]
    result = list(blocks)
    for rank, position in enumerate(positions):
        block = blocks[position]
        field = THINKING[block["type"]]
        # The rank and the count expose a block that was moved, or whose sibling was dropped.
        subject = (history, model, rank, len(positions), block | {field: ""})
        encoded = msgspec.json.encode(subject, order="sorted")
        result[position] = block | {field: hmac.digest(key.encode(), encoded, "sha256").hex()}
    return result
