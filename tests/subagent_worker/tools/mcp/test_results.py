"""Whatever a server answers becomes text and at most one image."""

import base64
import io

import pytest
from PIL import Image

from subagent_worker.tools.mcp.results import result_of


def encoded(data):
    return base64.b64encode(data).decode()


def image(data):
    return {"type": "image", "data": data}


def resource(**fields):
    return {"type": "resource", "resource": {"uri": "file:///a", **fields}}


Image.new("RGB", (2, 2)).save(_file := io.BytesIO(), "PNG")
PNG = encoded(_file.getvalue())


@pytest.mark.parametrize(
    "block", [image(PNG), image(f"data:image/png;base64,{PNG.rstrip('=')}\n"), resource(blob=PNG)]
)
def test_an_image_is_shown(block):
    assert result_of({"content": [block]}, True).image.media_type == "image/png"


def test_the_first_sound_image_is_shown_and_the_others_are_named():
    result = result_of({"content": list(map(image, ["é!", PNG[:24], PNG, PNG]))}, True)
    assert result.image and result.text.splitlines() == [
        "(image, not shown: its base64 is damaged)",
        "(image, not shown: it is damaged or too large)",
        "(image, shown below)",
        "(image, not shown: a result holds only one image)",
    ]


@pytest.mark.parametrize(("failed", "sees_images"), [(True, True), (False, False)])
def test_an_error_or_a_model_without_sight_gets_no_image(failed, sees_images):
    result = result_of({"content": [image(PNG)], "isError": failed}, sees_images)
    assert (result.image, result.failed) == (None, failed) and "not shown" in result.text


@pytest.mark.parametrize(
    ("content", "text"),
    [
        ([resource(text="a\nb")], "resource file:///a:\na\nb"),
        ([resource(blob=encoded("é".encode()))], "resource file:///a:\né"),
        (
            [resource(blob=encoded(b"\xff" * 10**6), mimeType="a/b")],
            "(resource file:///a a/b, not shown: 1,000,000 bytes of binary data)",
        ),
        ([{"type": "new", "n": 1}, None], 'new:\n{"type": "new", "n": 1}\nnull'),
        ("plain", "plain"),
        (None, ""),
    ],
)
def test_other_content_becomes_text(content, text):
    assert result_of({"content": content}, True).text == text


def test_structured_content_is_json_unless_text_repeats_it():
    answer = {"structuredContent": {"ok": True}}
    assert result_of(answer, True).text == '{"ok": true}'
    assert result_of(answer | {"content": [{"type": "text", "text": "ok"}]}, True).text == "ok"
