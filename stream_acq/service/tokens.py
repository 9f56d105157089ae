"""Bearer tokens for SASL/OAUTHBEARER."""

import base64
import re
import threading
import time
import urllib.request
from collections.abc import Callable
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.parse import quote_plus, urlencode, urlsplit

import msgspec
from kafka.net.sasl.oauth import AbstractTokenProvider

from bn_batch.common.errors import InputError
from stream_acq.service.errors import Outage

_TOKEN = re.compile(r"[A-Za-z0-9._~+/-]+=*")  # RFC 6750
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_LONGEST_ANSWER = 1 << 20
_SECONDS = 5  # the client's network thread waits meanwhile


class Tokens(AbstractTokenProvider):
    """The client asks at each connection, and again before the broker ends a session."""

    def __init__(self, fetch: Callable[[], str], extensions: dict[str, str]) -> None:
        self._fetch, self._extensions = fetch, extensions

    def token(self) -> str:
        if not _TOKEN.fullmatch(token := self._fetch()):
            raise InputError("the OAuth token is empty, or has characters that no bearer token has")
        return token

    def extensions(self) -> dict[str, str]:
        return self._extensions


class _Grant(msgspec.Struct):
    access_token: str
    expires_in: float = 60


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *_: object, **__: object) -> None:
        """The secret would go along to the other address."""


class ClientCredentials:
    """Tokens by the client credentials grant (RFC 6749, section 4.4), each used for half its life."""

    def __init__(self, url: str, client_id: str, secret: str, scope: str | None) -> None:
        try:
            parts = urlsplit(url)
            safe = parts.scheme == "https" or (parts.scheme == "http" and parts.hostname in _LOOPBACK)
        except ValueError:
            safe = False
        if not safe or parts.username:
            raise InputError("sasl_oauth_token_url must start with https://, and hold no user name")
        login = base64.b64encode(f"{quote_plus(client_id)}:{quote_plus(secret)}".encode()).decode()
        form = {"grant_type": "client_credentials"} | ({"scope": scope} if scope else {})
        headers = {"Authorization": f"Basic {login}", "Accept": "application/json"}
        self._request = urllib.request.Request(url, urlencode(form).encode(), headers)
        direct = [urllib.request.ProxyHandler({})] if parts.hostname in _LOOPBACK else []
        self._opener = urllib.request.build_opener(_NoRedirects, *direct)
        self._name = f"the token service at {parts.netloc}"
        self._lock, self._token, self._renew_at = threading.Lock(), "", 0.0

    def __call__(self) -> str:
        with self._lock:
            if (now := time.time()) >= self._renew_at:
                grant = self._ask()
                self._token, self._renew_at = grant.access_token, now + grant.expires_in / 2
            return self._token

    def _ask(self) -> _Grant:
        try:
            with self._opener.open(self._request, timeout=_SECONDS) as answer:
                return msgspec.json.decode(answer.read(_LONGEST_ANSWER), type=_Grant, strict=False)
        except HTTPError as error:
            with error:
                passing = error.code >= 500 or error.code in (408, 429)
                raise (Outage if passing else InputError)(f"{self._name} answers {error.code}") from None
        except (OSError, HTTPException) as error:
            raise Outage(f"{self._name} cannot be reached: {error}") from None
        except msgspec.DecodeError:
            raise InputError(f"{self._name} gives no access_token") from None
