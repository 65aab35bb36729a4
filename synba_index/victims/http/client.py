"""Sends one JSON request, with retries, and counts every attempt."""

import json
import logging
import random
import threading
import time
import weakref
from contextlib import suppress
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from itertools import count
from typing import Any

import httpx2

from synba_index.errors import SynbaError
from synba_index.victims.errors import OutageError
from synba_index.victims.http.credentials import (
    API_KEY_VARIABLE,
    Credentials,
    remove_url_credentials,
)
from synba_index.victims.ledger import Ledger
from synba_index.victims.options import ModelOptions, get_model_name

# The delay doubles with each attempt. Five attempts span 7.5 s, and eight a per-minute quota.
INITIAL_BACKOFF_SECONDS = 0.5
MAX_ATTEMPTS = 5
_MAX_THROTTLED_ATTEMPTS = 8
_MAX_TIMED_OUT_ATTEMPTS = 2
# Rather than wait longer, the run stops, to be resumed later.
_MAX_RETRY_AFTER_SECONDS = 300
_MAX_REDIRECTS = 5
_MAX_DETAIL_LENGTH = 300
_FATAL_STATUS_HINTS = {
    HTTPStatus.UNAUTHORIZED: f"Set {API_KEY_VARIABLE} to a valid key.",
    HTTPStatus.PAYMENT_REQUIRED: "Check the account's credit.",
    HTTPStatus.NOT_FOUND: "Check the URL, --api and --model-name.",
    HTTPStatus.METHOD_NOT_ALLOWED: "Give the URL that accepts POST.",
}


class RejectedRequestError(Exception):
    """The endpoint refused this request, or its response is unusable. Other texts may succeed."""


class FailedRequestError(Exception):
    """Every attempt failed, because of either an outage or this request's texts."""


class Client:
    def __init__(self, url: httpx2.URL, options: ModelOptions, ledger: Ledger) -> None:
        self.credentials = Credentials(url)
        self._url = url.copy_with(userinfo=b"")
        self.name = get_model_name(str(self._url))
        self._ledger = ledger
        # Ends all waiting, once any thread has a fatal error.
        self.cancelled = threading.Event()
        logging.getLogger("httpx2").addFilter(remove_url_credentials)
        limits = httpx2.Limits(max_connections=None, max_keepalive_connections=options.concurrency)
        self._session = httpx2.Client(timeout=options.timeout, limits=limits)
        weakref.finalize(self, self._session.close)

    def post_json(self, body: Any, text_count: int, max_attempts: int = MAX_ATTEMPTS) -> Any:
        for attempt in count(1):
            delay = INITIAL_BACKOFF_SECONDS * 2 ** (attempt - 1) * random.uniform(1, 1.25)
            try:
                response = self._send(body, text_count, is_retry=attempt > 1)
            except httpx2.RequestError as error:
                problem = self.credentials.redact_message(f"{type(error).__name__}: {error}")
                is_timeout = isinstance(error, httpx2.TimeoutException)
                if attempt >= min(
                    max_attempts, _MAX_TIMED_OUT_ATTEMPTS if is_timeout else attempt + 1
                ):
                    raise FailedRequestError(problem) from None
                self.cancelled.wait(delay)
                continue
            is_throttled = response.status_code == HTTPStatus.TOO_MANY_REQUESTS
            is_timeout = response.status_code == HTTPStatus.REQUEST_TIMEOUT
            if not (is_throttled or is_timeout or response.is_server_error):
                return self._read_json(response)
            problem, retry_after = self._describe_response(response), _parse_retry_after(response)
            if retry_after is not None and retry_after > _MAX_RETRY_AFTER_SECONDS:
                raise OutageError(f"{self.name} asks to wait {retry_after:,.0f} s ({problem})")
            if is_throttled or retry_after is not None:
                if attempt >= _MAX_THROTTLED_ATTEMPTS:
                    raise OutageError(f"{self.name} refused {attempt} attempts ({problem})")
                self._ledger.postpone_calls(retry_after or delay)
            elif attempt >= max_attempts:
                raise FailedRequestError(problem)
            else:
                self.cancelled.wait(delay)
        raise AssertionError  # `count` is infinite.

    def _send(self, body: Any, text_count: int, is_retry: bool) -> httpx2.Response:
        headers = self.credentials.headers | {"Content-Type": "application/json"}
        request = self._session.build_request(
            "POST", self._url, content=json.dumps(body).encode(), headers=headers
        )
        for redirect_count in range(_MAX_REDIRECTS + 1):
            self._ledger.register_call(
                0 if redirect_count else text_count, is_retry, self.cancelled
            )
            response = self._session.send(request)
            # httpx2 removes the Authorization header from a request to another origin.
            if response.next_request is None:
                return response
            request = response.next_request
            if request.method != "POST":
                break
        location = self.credentials.redact_message(get_model_name(str(request.url)))
        raise SynbaError(
            f"{self.name} redirects to {location} (HTTP {response.status_code}). Give the final "
            "URL as --model."
        )

    def _read_json(self, response: httpx2.Response) -> Any:
        if response.status_code in _FATAL_STATUS_HINTS:
            hint = _FATAL_STATUS_HINTS[HTTPStatus(response.status_code)]
            raise SynbaError(f"{self.name} returned {self._describe_response(response)}. {hint}")
        if response.status_code == HTTPStatus.FORBIDDEN:  # A firewall may forbid single texts.
            raise RejectedRequestError(
                f"{self._describe_response(response)}; check {API_KEY_VARIABLE}"
            )
        if not response.is_success:
            raise RejectedRequestError(self._describe_response(response))
        body = self.credentials.redact_body(response.text)
        try:
            content = json.loads(body)
        except ValueError, RecursionError:
            if response.headers.get("Content-Type", "").startswith("text/plain"):
                return body
            raise RejectedRequestError(f"not JSON: {self._describe_response(response)}") from None
        if (
            isinstance(content, dict)
            and isinstance(error := content.get("error"), str | dict)
            and error
        ):
            raise RejectedRequestError(self._describe_response(response))
        return content

    def _describe_response(self, response: httpx2.Response) -> str:
        status = f"HTTP {response.status_code}"
        if response.status_code == HTTPStatus.UNAUTHORIZED:  # Its body may quote part of the key.
            return status
        detail = " ".join(self.credentials.redact_message(response.text).split())
        return f"{status}: {detail[:_MAX_DETAIL_LENGTH]}" if detail else status


def _parse_retry_after(response: httpx2.Response) -> float | None:
    """The header holds seconds or a date (RFC 9110, section 10.2.3)."""
    value = response.headers.get("Retry-After", "")
    with suppress(ValueError):
        return max(0.0, float(value))
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    return None
