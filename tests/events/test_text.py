"""Text that must fit in an event."""

import msgspec
from hypothesis import given, settings
from hypothesis import strategies as st

from events.text import clip


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text(st.characters(), max_size=600), st.integers(20, 400))
def test_clipped_text_fits_whatever_it_holds(text, limit):
    assert len(msgspec.json.encode(clip(text, limit))) <= limit + 2
