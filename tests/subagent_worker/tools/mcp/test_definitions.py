"""Whatever a server lists becomes a definition that the API takes, or is named as left out."""

import json
import re

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from subagent_worker.tools.mcp.definitions import catalogue, within

TEXT, NUMBER = {"type": "string"}, {"type": "number"}


def sendable(schema, **entry):
    tools, left_out = catalogue("s", [{"name": "t", "inputSchema": schema, **entry}])
    assert left_out == []
    require_sendable(tools["mcp__s__t"].definition)
    return tools["mcp__s__t"]


def sent(schema):
    return sendable(schema).definition["input_schema"]


def require_sendable(definition):
    schema = msgspec.json.decode(msgspec.json.encode(definition))["input_schema"]
    Draft202012Validator.check_schema(schema)
    assert schema["type"] == "object" and not schema.keys() & {"anyOf", "oneOf", "allOf", "$ref"}
    assert all(re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", name) for name in schema["properties"])


def holding(required=(), **properties):
    schema = {"type": "object", "properties": properties}
    return schema | ({"required": list(required)} if required else {})


def test_a_good_schema_is_sent_as_it_is():
    node = holding(next={"anyOf": [{"$ref": "#/$defs/Node"}, {"type": "null"}], "default": None})
    schema = holding(["type"], type=TEXT, properties={"$ref": "#/$defs/Node"})
    schema |= {"$defs": {"Node": node}, "additionalProperties": False}
    assert sent(schema) == schema


@pytest.mark.parametrize("keyword", ["anyOf", "oneOf"])
def test_alternatives_are_merged_and_described(keyword):
    file = holding(["kind", "path"], kind={"const": "file"}, path=TEXT, line=NUMBER)
    link = holding(["kind", "url"], kind={"const": "link"}, url=TEXT) | {"title": "A page"}
    branches = [file | {"additionalProperties": False}, {"$ref": "#/$defs/L"}, {"type": "null"}]

    tool = sendable({keyword: branches, "$defs": {"L": link}}, description="Opens.")

    kind = {"anyOf": [{"const": "file"}, {"const": "link"}]}
    merged = holding(["kind"], kind=kind, path=TEXT, line=NUMBER, url=TEXT)
    assert tool.definition["input_schema"] == merged
    assert tool.definition["description"].startswith("Opens.")
    assert tool.definition["description"].endswith(
        ':\n- kind="file", path, line (optional)\n- kind="link", url. A page'
    )


def test_a_choice_of_required_properties_is_said_in_words():
    choice = {"oneOf": [{"required": ["id"]}, holding(["name"], id={"const": 0})]}
    tool = sendable(holding(id=NUMBER, name=TEXT) | choice)
    assert tool.definition["input_schema"] == holding(id=NUMBER, name=TEXT)
    assert "exactly one of these forms:\n- id\n- name" in tool.definition["description"]


def test_all_of_and_a_reference_at_the_top_are_merged():
    closed = holding(["a"], a=TEXT) | {"additionalProperties": False}
    both = {"allOf": [closed, holding(["b"], b=NUMBER), {"$ref": "#/definitions/In"}]}
    schema = {"$ref": "#/definitions/In", "definitions": {"In": both}}
    assert sent(schema) == holding(["a", "b"], a=TEXT, b=NUMBER)


def test_a_reference_into_a_merged_branch_still_leads_there():
    branches = [holding(a=TEXT), holding(b={"$ref": "#/anyOf/0/properties/a"})]
    validator = Draft202012Validator(sent({"anyOf": branches}))
    assert validator.is_valid({"b": "x"}) and not validator.is_valid({"b": 1})


@pytest.mark.parametrize("name", ["$filter", "ids[]", "a b", "名前", "", "x" * 65, "a\n"])
def test_a_refused_property_name_is_replaced_and_given_back_to_the_server(name):
    inner = {"properties": {name: TEXT}, "required": [name]}
    tool = sendable({"properties": {name: {"items": inner}, "filter": TEXT}, "required": [name]})
    schema = tool.definition["input_schema"]
    (shown,) = schema["required"]

    assert schema["properties"][shown]["items"]["required"] == [shown]
    arguments = tool.for_server({shown: [{shown: "x"}], "filter": "y"})
    assert arguments == {name: [{name: "x"}], "filter": "y"}


@pytest.mark.parametrize(
    "schema", [None, {}, {"properties": None, "required": None}, {"properties": [], "anyOf": []}]
)
def test_missing_parts_mean_no_arguments(schema):
    assert sent(schema) == holding()


@pytest.mark.parametrize(
    ("written", "repaired"),
    [
        (None, {}),
        ({"type": "String", "description": None, "minLength": "1", "enum": "a"}, TEXT),
        ({"type": "any", "title": "Kept"}, {"title": "Kept"}),
        ({"minimum": 0, "exclusiveMinimum": True, "maximum": 1e999}, {"exclusiveMinimum": 0}),
        ({"items": [TEXT], "additionalItems": False}, {"prefixItems": [TEXT], "items": False}),
        (holding(b=TEXT | {"required": True}), holding(b=TEXT)),
        ({"$ref": "#/$defs/Gone", "title": "Kept"}, {"title": "Kept"}),
        ({"$ref": "other.json"}, {}),
        ({"enum": ["a\ud83d"]}, {"enum": ["a\ufffd"]}),
    ],
)
def test_what_is_no_valid_json_schema_is_repaired(written, repaired):
    assert sent(holding(a=written)) == holding(a=repaired)


def test_huge_descriptions_are_shortened():
    tool = sendable(holding(a={"description": "x" * 10**6}), description="\ud83d" + "y" * 10**6)
    assert len(json.dumps(tool.definition)) < 10_500


def test_tools_that_cannot_be_sent_are_named_and_the_others_stay():
    deep = TEXT
    for _ in range(2000):
        deep = holding(a=deep)
    doubling = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(30)}
    schemas = {
        "array": {"type": "array"},
        "text": "{}",
        "elsewhere": {"$ref": "other.json"},
        "huge": holding(a={"enum": list(range(30_000))}),
        "deep": deep,
        "doubling": {"$ref": "#/$defs/d0", "$defs": doubling},
        "good": holding(other=TEXT),
    }
    listed = [{"name": "good"}, {"name": "good"}, None]
    listed += [{"name": name, "inputSchema": schema} for name, schema in schemas.items()]

    tools, left_out = catalogue("s", listed)

    assert [each.definition["input_schema"] for each in tools.values()] == [holding()]
    assert [name for name, _ in left_out] == ["", *schemas]


def test_tools_beyond_the_room_are_named():
    kept, (failure,) = within([{"name": "a"}, {"name": "long" * 9}, {"name": "c"}], 30)
    assert kept == [{"name": "a"}, {"name": "c"}] and "longlong" in failure


KEYWORDS = "type properties required anyOf oneOf allOf $ref $defs items enum description const a $"
WORDS = ["object", "string", "#", "#/$defs/a", "#/properties/a", "#/anyOf/0", "a", "\ud800"]
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.sampled_from(WORDS),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(KEYWORDS.split()), inner, max_size=4)
    ),
    max_leaves=15,
)


@settings(deadline=None, derandomize=True, database=None)
@given(st.dictionaries(st.sampled_from(KEYWORDS.split()), ANY_JSON, max_size=4))
def test_any_json_is_sent_or_left_out(schema):
    tools, left_out = catalogue("s", [{"name": "t", "inputSchema": schema}])
    assert len(tools) + len(left_out) == 1
    for tool in tools.values():
        require_sendable(tool.definition)
