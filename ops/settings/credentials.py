"""Identifies the API credentials in use, and keeps secrets away from agents."""

import hashlib
import os
import re
from fnmatch import fnmatchcase, translate
from pathlib import Path
from urllib.parse import unquote, urlsplit

from ops.settings.loading import Config
from ops.settings.sign_in import HEADERS, KEY_VARIABLES, keyless_identity

_PROVIDER_VARIABLES = {
    "anthropic": (*KEY_VARIABLES, "ANTHROPIC_BASE_URL"),
    "bedrock": ("AWS_PROFILE", "AWS_REGION", "AWS_ACCESS_KEY_ID", "AWS_BEARER_TOKEN_BEDROCK"),
    "vertex": (
        "ANTHROPIC_VERTEX_PROJECT_ID",
        "CLOUD_ML_REGION",
        "GOOGLE_APPLICATION_CREDENTIALS",
        "ANTHROPIC_VERTEX_ACCESS_TOKEN",
    ),
    "foundry": ("ANTHROPIC_FOUNDRY_API_KEY", "ANTHROPIC_FOUNDRY_RESOURCE"),
}
_STORE_PREFIXES = {
    "s3": ("AWS_",),
    "gs": ("GOOGLE_", "SERVICE_ACCOUNT"),
    "az": ("AZURE_", "IDENTITY_", "MSI_"),
}
_SECRET_FILE = re.compile(r"TOKEN|CREDENTIALS|SERVICE_ACCOUNT|CONFIG_FILE", re.I)
_SECRET_NAME = re.compile(r"(^|_)(KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?|AUTH)(_|$)", re.I)
_TOOLCHAIN = """
    PATH HOME USER LOGNAME SHELL LANG LANGUAGE LC_* TZ TERM COLORTERM
    XDG_DATA_DIRS XDG_DATA_HOME XDG_CACHE_HOME PLAYWRIGHT_* PUPPETEER_* CYPRESS_CACHE_FOLDER
    *_PROXY *_proxy SSL_CERT_* *_CA_BUNDLE NODE_EXTRA_CA_CERTS GIT_SSL_CAINFO
    VIRTUAL_ENV PYTHON* PYENV_* PIP_* UV_* POETRY_* CONDA_* MAMBA_*
    NODE_* NVM_* NPM_CONFIG_* npm_config_* PNPM_* YARN_* COREPACK_* BUN_* DENO_* VOLTA_* FNM_*
    CARGO_* RUST* GOROOT GOPATH GOPROXY GOFLAGS GOBIN GOPRIVATE GOTOOLCHAIN CGO_*
    GOCACHE GOMODCACHE GO111MODULE GONOSUMDB GOSUMDB
    JAVA_* JDK_* MAVEN_* GRADLE_* SDKMAN_* ANDROID_* DOTNET_* GEM_* RBENV_* RUBY* BUNDLE_* PERL5*
    CC CXX CPP AR CFLAGS CXXFLAGS CPPFLAGS LDFLAGS CPATH *_INCLUDE_PATH *LIBRARY_PATH PKG_CONFIG_*
    CMAKE_* MAKEFLAGS CUDA_* SDKROOT DEVELOPER_DIR HOMEBREW_* NIX_* ASDF_* MISE_*
"""
_TOOLCHAIN_NAME = re.compile("|".join(map(translate, _TOOLCHAIN.split())))


def fingerprint(config: Config) -> str | None:
    """A hash of who signs in and where, followed by one of any headers. None if nobody does."""
    provider, environment = config.settings.provider, config.environment
    names = (*_PROVIDER_VARIABLES[provider], f"ANTHROPIC_{provider.upper()}_BASE_URL")
    values = [environment.get(name, "").rstrip("/") for name in names]
    if provider == "anthropic" and not any(map(environment.get, KEY_VARIABLES)):
        if not (identity := keyless_identity(environment)):
            return None
        values.append(identity)
    headers = [environment.get(name, "") for name in (HEADERS, "ANTHROPIC_WORKSPACE_ID")]
    return _hash([provider, *values]) + (_hash(headers) if any(headers) else "")


def _hash(values: list[str]) -> str:
    return hashlib.sha256("\n".join(values).encode(errors="replace")).hexdigest()[:16]


def secrets_of(config: Config, redis_url: str) -> tuple[str, ...]:
    environment = config.environment
    values = [value for name, value in environment.items() if _SECRET_NAME.search(name)]
    values += re.findall(r"([^\s:]+)\s*$", environment.get(HEADERS, ""), re.MULTILINE)
    # Short or plain values, such as "true" or a path, would mask ordinary output.
    named = [value for value in values if re.fullmatch(r"[^/\s]\S{15,}", value)]
    named += [environment.get(name, "") for name in KEY_VARIABLES]
    parts = urlsplit(redis_url)
    passwords = [parts.password or "", *re.findall(r"password=([^&]+)", parts.query)]
    named += config.home.store.url.secrets if config.home.store else []
    return tuple(value for value in (*named, *map(unquote, passwords)) if value)


def command_environment(config: Config) -> dict[str, str]:
    """The variables that agents' commands get: PATH, toolchains, and what `pass_env` adds."""

    def passes(name: str) -> bool:
        if name.startswith(("ANTHROPIC_", "PERENNIAL_", *store_prefixes(config))):
            return False
        if _is_passed(name, config):
            return True
        return bool(_TOOLCHAIN_NAME.match(name)) and not _SECRET_NAME.search(name)

    return {"PAGER": "cat", "GIT_TERMINAL_PROMPT": "0"} | {
        name: value
        for name, value in config.environment.items()
        if passes(name) and value.encode(errors="ignore").decode() == value  # Valid UTF-8 only.
    }


def passed_variables(config: Config) -> dict[str, str]:
    """Those of `command_environment` that `pass_env` names. Only they leave this machine."""
    return {k: value for k, value in command_environment(config).items() if _is_passed(k, config)}


def store_prefixes(config: Config) -> tuple[str, ...]:
    """How the variables begin with which obstore signs in to this store."""
    return _STORE_PREFIXES.get((config.settings.store_url or "").partition(":")[0], ())


def store_paths(config: Config) -> list[Path]:
    """The files that hold the store's credentials, or the store itself."""
    if not (store := config.home.store):
        return []
    own = {k: v for k, v in config.environment.items() if k.startswith(store_prefixes(config))}
    named = (path for name, path in (own | store.url.options).items() if _SECRET_FILE.search(name))
    return [*map(Path, filter(os.path.isfile, named)), *filter(None, [store.url.folder])]


def _is_passed(name: str, config: Config) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in config.settings.pass_env)
