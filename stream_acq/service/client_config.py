"""The `--client-config` file: kafka-python's own connection settings, in TOML."""

import os
import tomllib
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, Literal

import msgspec

from bn_batch.common.errors import InputError
from stream_acq.service.tokens import ClientCredentials, Tokens

_Mechanism = Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "AWS_MSK_IAM", "GSSAPI"]
_PASSWORD = ("sasl_plain_username", "sasl_plain_password")
_GRANT = ("sasl_oauth_token_url", "sasl_oauth_client_id", "sasl_oauth_client_secret")
_PREFIXES = {"OAUTHBEARER": ["sasl_oauth_"], "GSSAPI": ["sasl_kerberos_"], "AWS_MSK_IAM": []}


class _Secret(msgspec.Struct, forbid_unknown_fields=True):
    env: str | None = None
    file: str | None = None


class _Settings(msgspec.Struct, forbid_unknown_fields=True):
    """Only what concerns connecting. The settings that exactly-once delivery rests on cannot be changed."""

    security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = "PLAINTEXT"
    ssl_cafile: str | None = None
    ssl_certfile: str | None = None
    ssl_keyfile: str | None = None
    ssl_crlfile: str | None = None
    ssl_password: str | _Secret | None = None
    ssl_check_hostname: bool | None = None
    sasl_mechanism: _Mechanism | None = None
    sasl_plain_username: str | _Secret | None = None
    sasl_plain_password: str | _Secret | None = None
    sasl_oauth_token: str | _Secret | None = None
    sasl_oauth_token_url: str | None = None
    sasl_oauth_client_id: str | _Secret | None = None
    sasl_oauth_client_secret: str | _Secret | None = None
    sasl_oauth_scope: str | None = None
    sasl_oauth_extensions: dict[str, str] | None = None
    sasl_kerberos_service_name: str | None = None
    sasl_kerberos_domain_name: str | None = None
    client_id: str | None = None
    client_dns_lookup: Literal["use_all_dns_ips", "resolve_canonical_bootstrap_servers_only"] | None = None
    proxy_url: str | _Secret | None = None
    bootstrap_timeout_ms: int | None = None
    receive_buffer_bytes: int | None = None
    send_buffer_bytes: int | None = None


def read_client_config(path: Path) -> dict[str, Any]:
    """Keyword arguments for any kafka-python client. Paths are relative to the file."""
    try:
        settings = msgspec.convert(tomllib.loads(path.read_text("utf-8-sig")), _Settings)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text") from None
    except (tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
        names = ", ".join(_Settings.__struct_fields__)
        raise InputError(f"{path}: {error}. This is a TOML file, and its settings are {names}") from None
    config = {name: value for name, value in msgspec.structs.asdict(settings).items() if value is not None}
    for name, value in config.items():
        if isinstance(value, _Secret):
            config[name] = _reveal(value, name, path)
        elif name.endswith("file"):
            config[name] = str(path.parent / value)
            if not os.access(config[name], os.R_OK):
                raise InputError(f"{path}: cannot read {config[name]}, which is given as {name}")
    _check_protocol(config, path)
    if settings.sasl_mechanism == "OAUTHBEARER":
        config["sasl_oauth_token_provider"] = _take_tokens(config, settings.sasl_oauth_token, path)
    elif settings.sasl_mechanism == "AWS_MSK_IAM":
        _check_aws(config, path)
    elif settings.sasl_mechanism == "GSSAPI":
        _library("gssapi", "kerberos", path)
    return config


def _reveal(secret: _Secret, name: str, path: Path) -> str:
    if secret.file is not None:
        try:
            return (path.parent / secret.file).read_text("utf-8").rstrip("\r\n")
        except OSError, UnicodeDecodeError:
            raise InputError(f"{path}: cannot read {name} as text from {secret.file}") from None
    if secret.env is None or secret.env not in os.environ:
        raise InputError(f"{path}: {name} needs the environment variable {secret.env}, which is not set")
    return os.environ[secret.env]


def _check_protocol(config: dict[str, Any], path: Path) -> None:
    # The client ignores settings that its protocol does not use, and would connect unprotected.
    protocol = config["security_protocol"]
    for name in config:
        layer = name.partition("_")[0].upper()
        if layer in ("SSL", "SASL") and layer not in protocol:
            raise InputError(f"{path}: {name} is set, but security_protocol is {protocol}, without {layer}")
    if "SASL" not in protocol:
        return
    _require(config, ["sasl_mechanism"], f"security_protocol {protocol}", path)
    mechanism = config["sasl_mechanism"]
    for name in config:
        if name.startswith("sasl_") and not name.startswith(
            ("sasl_mechanism", *_PREFIXES.get(mechanism, _PASSWORD))
        ):
            raise InputError(f"{path}: {name} is set, but {mechanism} does not use it")
    if mechanism not in _PREFIXES:
        _require(config, _PASSWORD, mechanism, path)


def _require(config: dict[str, Any], names: Iterable[str], user: str, path: Path) -> None:
    if missing := [name for name in names if name not in config]:
        raise InputError(f"{path}: {user} needs {' and '.join(missing)}")


def _take_tokens(config: dict[str, Any], token: str | _Secret | None, path: Path) -> Tokens:
    """The client knows none of the `sasl_oauth_` settings."""
    given = {name: config.pop(name) for name in list(config) if name.startswith("sasl_oauth_")}
    extensions = given.pop("sasl_oauth_extensions", {})
    if token is None:
        _require(given, _GRANT, "OAUTHBEARER without sasl_oauth_token", path)
        url, client_id, secret = (given[name] for name in _GRANT)
        return Tokens(ClientCredentials(url, client_id, secret, given.get("sasl_oauth_scope")), extensions)
    if len(given) > 1:
        raise InputError(f"{path}: give sasl_oauth_token or the settings of a token service, not both")
    # A file is read each time, since something else renews it.
    return Tokens(
        lambda: token if isinstance(token, str) else _reveal(token, "sasl_oauth_token", path), extensions
    )


def _check_aws(config: dict[str, Any], path: Path) -> None:
    if config["security_protocol"] != "SASL_SSL":
        raise InputError(f"{path}: AWS_MSK_IAM needs security_protocol SASL_SSL")
    session = _library("botocore.session", "aws", path).Session()
    try:
        if not session.get_config_variable("region"):
            raise InputError(f"{path}: AWS_MSK_IAM needs a region: set AWS_DEFAULT_REGION")
        if not session.get_credentials():
            raise InputError(f"{path}: AWS_MSK_IAM finds no AWS credentials in the usual places")
    except import_module("botocore.exceptions").BotoCoreError as error:
        raise InputError(f"{path}: AWS_MSK_IAM: {error}") from None


def _library(module: str, extra: str, path: Path) -> ModuleType:
    try:
        return import_module(module)
    except ImportError, OSError:
        raise InputError(
            f"{path}: this sasl_mechanism needs {module.partition('.')[0]}: "
            f'run `pip install ".[{extra}]"` in the project\'s folder'
        ) from None
