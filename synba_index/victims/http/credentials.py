"""An endpoint's credentials: the header that carries them, and their removal from any text."""

import json
import logging
import os
from base64 import b64encode
from urllib.parse import quote

import httpx2

from synba_index.errors import SynbaError

API_KEY_VARIABLE = "SYNBA_API_KEY"
# A shorter value may occur in an answer by chance, so it is removed only from messages.
_MIN_SECRET_LENGTH = 8
_PLACEHOLDER = "[redacted]"


class Credentials:
    def __init__(self, url: httpx2.URL) -> None:
        key = os.environ.get(API_KEY_VARIABLE, "").strip()
        if not (key.isascii() and key.isprintable()):
            raise SynbaError(f"{API_KEY_VARIABLE} has a character that HTTP does not allow.")
        secrets = [key, url.password or url.username]
        self.headers = {"Authorization": f"Bearer {key}"} if key else {}
        if url.userinfo:
            secrets.append(b64encode(f"{url.username}:{url.password}".encode()).decode())
            self.headers = {"Authorization": f"Basic {secrets[-1]}"}
        self._answer_secrets = [secret for secret in secrets if len(secret) >= _MIN_SECRET_LENGTH]
        values = (value for _, value in url.params.multi_items())
        secrets += [url.query.decode(), *(v for v in values if len(v) >= _MIN_SECRET_LENGTH)]
        self._message_secrets = list(filter(None, secrets))

    def redact_message(self, message: str) -> str:
        return _replace_secrets(message, self._message_secrets)

    def redact_body(self, body: str) -> str:
        return _replace_secrets(body, self._answer_secrets)


def _replace_secrets(text: str, secrets: list[str]) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        for spelling in (secret, quote(secret, safe=""), json.dumps(secret)[1:-1]):
            text = text.replace(spelling, _PLACEHOLDER)
        text = text.replace(secret.replace("/", r"\/"), _PLACEHOLDER)
    return text


def remove_url_credentials(record: logging.LogRecord) -> bool:
    """A logging filter. httpx2 logs each URL, whose query string may hold a key."""
    if isinstance(record.args, tuple):
        record.args = tuple(
            value.copy_with(query=None, userinfo=b"") if isinstance(value, httpx2.URL) else value
            for value in record.args
        )
    return True
