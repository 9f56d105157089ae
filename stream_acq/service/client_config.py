"""The `--client-config` file: kafka-python's own connection settings, in TOML."""

import os
import tomllib
from pathlib import Path
from typing import Any, Literal

import msgspec

from bn_batch.common.errors import InputError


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
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] | None = None
    sasl_plain_username: str | _Secret | None = None
    sasl_plain_password: str | _Secret | None = None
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
    return config


def _reveal(secret: _Secret, name: str, path: Path) -> str:
    if secret.file is not None:
        try:
            return (path.parent / secret.file).read_text("utf-8").rstrip("\r\n")
        except (OSError, UnicodeDecodeError):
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
    for name in ("sasl_mechanism", "sasl_plain_username", "sasl_plain_password"):
        if "SASL" in protocol and name not in config:
            raise InputError(f"{path}: security_protocol {protocol} needs {name}")
