"""Which key goes to which host."""

import json

import pytest

from ops.runs import doctor
from ops.settings import load
from ops.settings.credentials import fingerprint, secrets_of
from ops.testing import HttpError, Reply, StandIn
from tests.support.machine import clean_environment, commit_files

KEY, TOKEN, URL = "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_BASE_URL"
APP, OWN = "https://app.invalid", "https://own.invalid"


def loaded(folder, **shell):
    return load(folder, environment=clean_environment(folder) | shell)


@pytest.mark.parametrize(
    ("shell", "dotenv", "used"),
    [
        ({KEY: "mine"}, {KEY: "apps", URL: APP}, {KEY: "mine"}),
        ({KEY: "mine"}, {TOKEN: "apps", URL: APP}, {KEY: "mine"}),
        ({TOKEN: "mine", URL: OWN}, {KEY: "apps"}, {TOKEN: "mine", URL: OWN}),
        ({"ANTHROPIC_PROFILE": "mine"}, {KEY: "apps", URL: APP}, {}),
        ({KEY: "mine", TOKEN: "apps"}, {TOKEN: "apps", URL: APP}, {KEY: "mine", TOKEN: "apps"}),
        ({KEY: "mine"}, {URL: APP}, {KEY: "mine", URL: APP}),
        ({KEY: "same"}, {KEY: "same", URL: APP}, {KEY: "same", URL: APP}),
        ({}, {KEY: "apps", URL: APP}, {KEY: "apps", URL: APP}),
    ],
)
def test_a_host_that_comes_with_its_own_key_never_gets_another(tmp_path, shell, dotenv, used):
    commit_files(tmp_path, {".gitignore": ".env\n"})
    (tmp_path / ".env").write_text("".join(f"{name}={value}\n" for name, value in dotenv.items()))

    environment = loaded(tmp_path, **shell).environment

    assert {name: environment[name] for name in (KEY, TOKEN, URL) if name in environment} == used


def test_headers_lengthen_the_fingerprint_and_their_secrets_are_masked(tmp_path):
    headers = {"ANTHROPIC_CUSTOM_HEADERS": "x-team: red\nx-gate: Bearer 0123456789abcdefgh"}
    plain, config = loaded(tmp_path, **{KEY: "k"}), loaded(tmp_path, **{KEY: "k"}, **headers)

    assert fingerprint(plain) == fingerprint(config)[:16] != fingerprint(config)
    assert {"red", "0123456789abcdefgh"} & {*secrets_of(config, "")} == {"0123456789abcdefgh"}


def findings(folder, api, **shell):
    config = loaded(folder, **{KEY: api.key, URL: api.url} | shell)
    return "\n".join(f"{level}: {text}" for level, text in doctor._model(config))


def test_doctor_sends_one_tiny_request_with_a_runs_fields(tmp_path):
    with StandIn(lambda _: Reply("ok")) as api:
        found = findings(tmp_path, api, ANTHROPIC_CUSTOM_HEADERS="x-team: red")

    (request,) = api.requests
    assert f"ok: Requests go to {api.url}." in found and "ok: claude-opus-5-5 answered" in found
    assert request.body["max_tokens"] == 16 and request.headers["x-team"] == "red"
    assert {"thinking", "output_config", "resumption", "tools"} <= request.body.keys()


def test_doctor_finds_a_fallback_that_the_server_lacks(tmp_path):
    with StandIn(lambda _: Reply("ok"), models_api=False) as api:
        found = findings(tmp_path, api, PERENNIAL_FALLBACK_MODEL="typo")

    assert "problem: The API does not know the model typo" in found


def test_doctor_finds_a_key_that_needs_a_workspace_id(tmp_path):
    needed = {"anthropic-workspace-id": "wrkspc_1"}
    with StandIn(lambda _: Reply("ok"), required_headers=needed) as api:
        without = findings(tmp_path, api)
        with_id = findings(tmp_path, api, ANTHROPIC_WORKSPACE_ID="wrkspc_1")

    assert "problem: " in without and "Set ANTHROPIC_WORKSPACE_ID" in without
    assert "problem: " not in with_id


def test_doctor_finds_an_account_without_credit_and_a_field_that_is_refused(tmp_path):
    with StandIn(lambda _: HttpError(402), unknown_fields=["resumption"]) as api:
        found = findings(tmp_path, api)

    assert "warning: Requests to claude-opus-5-5 go on without resumption" in found
    assert "problem: The account cannot pay" in found


def test_a_profile_signs_in_without_a_key(tmp_path):
    with StandIn(lambda _: Reply("ok")) as api:
        files = {
            "configs": {"authentication": {"type": "user_oauth"}},
            "credentials": {"type": "oauth_token", "access_token": api.key},
        }
        for kind, content in files.items():
            path = tmp_path / "profiles" / kind / "default.json"
            path.parent.mkdir(parents=True)
            path.touch(0o600)
            path.write_text(json.dumps(content))

        found = findings(tmp_path, api, **{KEY: ""})

    assert "ok: claude-opus-5-5 answered" in found
    assert api.requests[0].headers["authorization"] == f"Bearer {api.key}"
