"""Gets an endpoint's answers for many texts: from the cache, or in concurrent batches."""

import hashlib
import json
import uuid
from collections.abc import Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from itertools import batched
from typing import Any

import httpx2
from filelock import FileLock

from synba_index.errors import SynbaError
from synba_index.text.document import Fields
from synba_index.victims.answers import Answer
from synba_index.victims.errors import OutageError
from synba_index.victims.function import has_finite_scores
from synba_index.victims.http.client import (
    MAX_ATTEMPTS,
    Client,
    FailedRequestError,
    RejectedRequestError,
)
from synba_index.victims.http.protocols import Protocol
from synba_index.victims.ledger import Ledger
from synba_index.victims.options import ModelOptions, get_endpoint_identity

_MAX_QUOTED_LENGTH = 200


class Endpoint:
    def __init__(self, url: str, protocol: Protocol, options: ModelOptions, ledger: Ledger) -> None:
        try:
            address = httpx2.URL(url)
            if not address.host:
                raise httpx2.InvalidURL("no host")
            if (path := protocol.complete_path(address.path)) != address.path:
                address = address.copy_with(path=path)
        except httpx2.InvalidURL:
            # Neither the URL nor the parser's message is shown, since they may hold a password.
            raise SynbaError(
                "--model is not a valid URL. Write it as https://host:port/path."
            ) from None
        self._client = Client(address, options, ledger)
        self.name = self._client.name
        self._protocol, self._ledger, self._concurrency = protocol, ledger, options.concurrency
        self._scope = [get_endpoint_identity(url), options.api, protocol.get_cache_scope()]
        self._batch_size = protocol.batch_size
        # The texts that failed in this process, so that the scheduler's bisection resends none.
        self._rejections: dict[Fields, str] = {}

    def fetch_answers(self, texts: Sequence[Fields]) -> list[Answer]:
        """No text is sent twice. If one fails, the others' answers are still stored."""
        keys = {text: self._compute_key(text) for text in texts}
        # One process sends at a time, so that workers share the cache and the concurrency limit.
        with FileLock(f"{self._ledger.path}.lock"):
            stored = self._ledger.read_answers(list(keys.values()))
            values = {text: stored[key] for text, key in keys.items() if key in stored}
            missing = [text for text in keys if text not in values and text not in self._rejections]
            values |= self._send_batches(list(batched(missing, self._batch_size)), store=True)
        return self._parse_values(texts, values)

    def fetch_uncached_answers(self, texts: Sequence[Fields]) -> list[Answer]:
        """One request per text."""
        with FileLock(f"{self._ledger.path}.lock"):
            values = self._send_batches([(text,) for text in dict.fromkeys(texts)], store=False)
        return self._parse_values(texts, values)

    def _compute_key(self, text: Fields) -> bytes:
        return hashlib.sha256(json.dumps([self._scope, text]).encode()).digest()

    def _parse_values(self, texts: Sequence[Fields], values: dict[Fields, Any]) -> list[Answer]:
        for text in texts:
            if text not in values:
                raise RejectedRequestError(self._rejections[text])
        return [self._protocol.parse_value(values[text]) for text in texts]

    def _send_batches(self, batches: Sequence[Sequence[Fields]], store: bool) -> dict[Fields, Any]:
        self._client.cancelled.clear()
        # On leaving the pool, the requests in flight finish, and their answers are stored.
        with ThreadPoolExecutor(self._concurrency) as pool:
            try:
                futures = [pool.submit(self._send_batch, batch, store) for batch in batches]
                done, _ = wait(futures, return_when=FIRST_EXCEPTION)
                return {text: value for future in done for text, value in future.result().items()}
            finally:
                self._client.cancelled.set()
                pool.shutdown(wait=False, cancel_futures=True)

    def _send_batch(
        self, texts: Sequence[Fields], store: bool, max_attempts: int = MAX_ATTEMPTS
    ) -> dict[Fields, Any]:
        """Halves a failed batch, to find a size limit or the texts that fail."""
        try:
            values = dict(zip(texts, self._request_values(texts, max_attempts), strict=True))
        except RejectedRequestError as error:
            problem = str(error)
        except FailedRequestError as error:
            problem, max_attempts = str(error), 1
            self._check_availability(len(texts[0]), problem)
        else:
            if store:
                self._ledger.write_answers({self._compute_key(t): v for t, v in values.items()})
            return values
        if len(texts) == 1:
            self._rejections[texts[0]] = problem
            return {}
        half_size = (len(texts) + 1) // 2
        values = self._send_batch(texts[:half_size], store, max_attempts)
        values |= self._send_batch(texts[half_size:], store, max_attempts)
        if len(values) == len(texts):
            self._batch_size = min(self._batch_size, half_size)
        return values

    def _request_values(self, texts: Sequence[Fields], max_attempts: int) -> list[Any]:
        protocol = self._protocol
        while True:
            request = protocol.create_request(texts)
            try:
                response = self._client.post_json(request, len(texts), max_attempts)
            except RejectedRequestError as error:
                if protocol.adapt_request(request, rejection=str(error)):
                    continue
                raise
            try:
                values = protocol.split_response(response, len(texts))
                if not all(has_finite_scores(protocol.parse_value(value)) for value in values):
                    raise ValueError("a score is not a finite number")
            except (ValueError, TypeError, LookupError, AttributeError) as error:
                problem = f"cannot read the response ({error}): {json.dumps(response)}"
                message = self._client.credentials.redact_message(problem)[:_MAX_QUOTED_LENGTH]
                raise RejectedRequestError(message) from None
            if not protocol.adapt_request(request, response=response):
                return values

    def _check_availability(self, field_count: int, problem: str) -> None:
        """Raise if a new, synthetic text fails too, since then the texts are not the cause."""
        text = (f"This is test {uuid.uuid4().hex[:8]}.",) * field_count
        try:
            self._client.post_json(self._protocol.create_request([text]), 1, max_attempts=1)
        except FailedRequestError:
            raise OutageError(f"{self.name} is unavailable ({problem})") from None
        except RejectedRequestError:
            pass
