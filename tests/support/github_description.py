"""GitHub's published descriptions of its REST and GraphQL APIs, and checks against them."""

import json
import re
import subprocess
import tarfile
import tempfile
from functools import cache
from pathlib import Path
from zlib import crc32

import graphql
from filelock import FileLock
from jsonschema import Draft4Validator
from jsonschema.exceptions import best_match

from ops.stack import programs

_REST = "@octokit/openapi@24.0.0", "package/generated/ghes-3.19.json"
_GRAPHQL = "@octokit/graphql-schema@16.0.0", "package/schema.json"
_KEPT_PATHS = re.compile(
    r"/meta|/user|/repos/{owner}/{repo}(/(issues|pulls|statuses|collaborators|commits/{ref}).*)?"
)
# GitHub's guides give these for every operation, and the description lists them for only some.
_GENERAL_STATUSES = (301, 304, 401, 403, 404, 429, 500, 502, 503)
_JSON = "application/json"
_BLANKS = {"string": "", "integer": 0, "number": 0, "boolean": False, "array": []}


def _cached(package, member, prune):
    """One file of an npm package, pruned. A change to this module prunes it afresh."""
    folder = programs.cache_folder() / "github-descriptions"
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{package.split('/')[1]}-{crc32(Path(__file__).read_bytes()):x}.json"
    with FileLock(folder / "lock"):
        if not path.exists():
            with tempfile.TemporaryDirectory(dir=folder) as scratch:
                command = ["npm", "pack", "--ignore-scripts", "--prefer-offline", package]
                done = subprocess.run(command, cwd=scratch, capture_output=True, text=True)
                assert done.returncode == 0, done.stderr
                with tarfile.open(next(Path(scratch).glob("*.tgz")), "r|gz") as archive:
                    found = next(each for each in archive if each.name == member)
                    whole = json.load(archive.extractfile(found))
                (pruned := Path(scratch) / "pruned").write_text(json.dumps(prune(whole)))
                pruned.rename(path)
    return json.loads(path.read_bytes())


def _prune_rest(whole):
    """Keep a few paths and what they refer to, as JSON Schema that allows no unknown property."""
    parts = {}

    def convert(node, is_names=False):
        if isinstance(node, list):
            return [convert(each) for each in node]
        if not isinstance(node, dict):
            return node
        if is_names:
            return {name: convert(each) for name, each in node.items()}
        if (reference := node.get("$ref")) and reference not in parts:
            _, _, section, name = reference.split("/")
            parts[reference] = None
            parts[reference] = convert(whole["components"][section][name])
        prose = ("description", "summary", "title", "example", "x-", "externalDocs")
        kept = {
            k: convert(v, k == "properties") for k, v in node.items() if not k.startswith(prose)
        }
        if kept.get("properties"):
            kept.setdefault("additionalProperties", False)
            for name in kept.get("required", ()):  # A few are required but not described.
                kept["properties"].setdefault(name, {})
        return {"anyOf": [kept, {"type": "null"}]} if kept.pop("nullable", False) else kept

    paths = {
        path: convert(each) for path, each in whole["paths"].items() if _KEPT_PATHS.fullmatch(path)
    }
    error = convert({"$ref": "#/components/schemas/basic-error"})
    return {"paths": paths, "error": error, "parts": parts}


@cache
def _rest():
    """With references replaced by what they name, which validates several times faster."""
    pruned = _cached(*_REST, _prune_rest)
    part = cache(lambda reference: inline(pruned["parts"][reference]))

    def inline(node):
        if isinstance(node, dict):
            return part(node["$ref"]) if "$ref" in node else {k: inline(v) for k, v in node.items()}
        return [inline(each) for each in node] if isinstance(node, list) else node

    return inline(pruned["paths"]), inline(pruned["error"])


@cache
def graphql_schema():
    def without_prose(node):
        if isinstance(node, dict):
            return {k: without_prose(v) for k, v in node.items() if k != "description"}
        return [without_prose(each) for each in node] if isinstance(node, list) else node

    return graphql.build_client_schema(_cached(*_GRAPHQL, without_prose), assume_valid=True)


def find_operation(method, path):
    """The operation that a request is for, or None. A literal segment wins over a parameter."""
    paths, _ = _rest()
    for template in sorted(paths, key=lambda each: each.count("{")):
        found = re.fullmatch(re.sub(r"{(\w+)}", r"(?P<\1>[^/]+)", template), path)
        if found and (described := paths[template].get(method.lower())):
            return Operation(f"{method} {template}", described, found.groupdict())
    return None


class Operation:
    def __init__(self, name, described, arguments):
        self.name, self._described, self.arguments = name, described, arguments

    def request_problems(self, query, body):
        declared = {(x["in"], x["name"]): x for x in self._described.get("parameters", [])}
        given = {("path", k): v for k, v in self.arguments.items()}
        given |= {("query", k): v for k, v in query.items()}
        problems = [
            f"{k} is missing" for k, x in declared.items() if x.get("required") and k not in given
        ]
        for key, value in given.items():
            if key not in declared:
                problems.append(f"{key} is unknown")
                continue
            schema = declared[key]["schema"]
            is_number = schema.get("type") == "integer" and value.isdecimal()
            problems += _problems(schema, int(value) if is_number else value)
        if expected := self._described.get("requestBody"):
            return problems + _problems(expected["content"][_JSON]["schema"], body)
        return problems + ([] if body is None else ["it takes no body"])

    def reply_problems(self, status, body):
        schema = self._reply_schema(status)
        return [f"it never answers {status}"] if schema is None else _problems(schema, body)

    def complete(self, status, body):
        """Add blanks for the many required fields that no test cares about."""
        return _complete(self._reply_schema(status) or {}, body)

    def _reply_schema(self, status):
        content = self._described["responses"].get(str(status), {}).get("content")
        if content:
            return content[_JSON]["schema"]
        if status == 422:  # Any write may be invalid, which too is listed for only some.
            return _rest()[0]["/user"]["patch"]["responses"]["422"]["content"][_JSON]["schema"]
        return _rest()[1] if status in _GENERAL_STATUSES else None


def _problems(schema, value):
    error = best_match(Draft4Validator(schema).iter_errors(value))
    return [f"{error.json_path}: {error.message[:200]}"] if error else []


def _complete(schema, value=...):
    if choices := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"):
        if value is ...:
            return None if {"type": "null"} in choices else _complete(choices[0])
        if not isinstance(value, dict | list):
            return value
        keys = set(value) if isinstance(value, dict) else set()
        fitting = (x for x in choices if keys <= set(x.get("properties", ())))
        return _complete(next(fitting, choices[0]), value)
    if value is ...:
        value = schema["enum"][0] if "enum" in schema else _BLANKS.get(schema.get("type"), {})
    if isinstance(value, list):
        return [_complete(schema.get("items", {}), each) for each in value]
    if isinstance(value, dict):
        fields = dict.fromkeys(schema.get("required", ()), ...) | value
        return {k: _complete(schema.get("properties", {}).get(k, {}), v) for k, v in fields.items()}
    return value
