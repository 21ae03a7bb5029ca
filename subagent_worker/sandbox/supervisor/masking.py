"""Masks secrets in text, and in streams where a secret may be split between chunks."""

import re
from collections.abc import Iterable

MASK = b"[masked]"
_SHORTEST = 6  # Masking a placeholder key such as "x" or "none" would garble all output.


def mask(text: str, secrets: Iterable[str]) -> str:
    masked = Masker(secrets).feed(text.encode(errors="surrogatepass"), last=True)
    return masked.decode(errors="surrogatepass")


class Masker:
    def __init__(self, secrets: Iterable[str]) -> None:
        self._secrets = [s.encode(errors="surrogateescape") for s in secrets if len(s) >= _SHORTEST]
        self._held = b""

    def feed(self, chunk: bytes, *, last: bool = False) -> bytes:
        """Return masked output, holding back any suffix that could be the start of a secret."""
        data = self._held + chunk
        cut = len(data)
        if not last:
            cut = min((_partial_match_start(data, secret) for secret in self._secrets), default=cut)
        parts, position = [], 0
        for start, end in _spans(data, self._secrets):
            if end > cut:
                cut = min(cut, start)
                break
            parts += [data[position:start], MASK]
            position = end
        self._held = data[cut:]
        return b"".join([*parts, data[position:cut]])


def _partial_match_start(data: bytes, secret: bytes) -> int:
    """Return the start of the longest suffix of `data` that more data could turn into `secret`."""
    starts = range(max(0, len(data) - len(secret) + 1), len(data))
    return next((start for start in starts if secret.startswith(data[start:])), len(data))


def _spans(data: bytes, secrets: list[bytes]) -> list[tuple[int, int]]:
    """Return the start and end of each secret in `data`, with overlapping spans merged."""
    spans = (found.span() for secret in secrets for found in re.finditer(re.escape(secret), data))
    merged: list[tuple[int, int]] = []
    for start, end in sorted(spans):
        if merged and start < merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged
