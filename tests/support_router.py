"""A real classifier of support messages, and loopback servers in front of it."""

import json
import threading
from contextlib import contextmanager, suppress
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from synba_index.engine.interfaces import CandidateSource, Recipe
from synba_index.searches.ranked import Ranked

TRAINING_TEXTS = {
    "billing": ["please refund my order", "refund the invoice", "the invoice is wrong"],
    "delivery": ["my parcel is late", "the parcel never arrived", "when is the shipment due"],
    "login": ["reset my password", "a reimbursement package", "my password has expired"],
}
TEXTS = ["Please refund it today.", "That parcel worries us.", "Reset the password now."]
LABELS = list(TRAINING_TEXTS)


class SupportSynonyms(CandidateSource):
    def words(self, context, word):
        return {
            "refund": ["repay", "reimbursement"],
            "please": ["kindly"],
            "parcel": ["package"],
            "today": ["now"],
            "now": ["immediately", "promptly"],
            "reset": ["change"],
        }.get(word, [])


RECIPE = Recipe("support", SupportSynonyms(), Ranked())


@cache
def get_router():
    pairs = [(text, label) for label, texts in TRAINING_TEXTS.items() for text in texts]
    model = make_pipeline(TfidfVectorizer(), LogisticRegression(alpha=0.001))
    return model.fit(*zip(*pairs, strict=True))


def predict_label(text):
    return str(get_router().predict([text])[0])


def score_by_name(text):
    return dict(zip(LABELS, get_router().predict_proba([text])[0].tolist(), strict=True))


class Request(NamedTuple):
    path: str
    headers: dict
    body: object


class Reply(NamedTuple):
    body: object
    status: int = 200
    headers: tuple = ()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request := Request(self.path, dict(self.headers), body))
        reply = self.server.respond(request)
        reply = reply if isinstance(reply, Reply) else Reply(reply)
        content = json.dumps(reply.body).encode()
        self.send_response(reply.status)
        for name, value in (*reply.headers, ("Content-Length", len(content))):
            self.send_header(name, value)
        with suppress(ConnectionError):  # The client may have timed out.
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *arguments):
        pass


@contextmanager
def serve(respond):
    """The server has `url`, the list `requests`, and `respond`, which may be replaced."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.respond, server.requests = respond, []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
