import json
import logging
import math
import os
import socket
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import suppress
from email.utils import formatdate
from types import SimpleNamespace

import httpx2
import numpy as np
import pytest
from support_router import LABELS, RECIPE, TEXTS, Reply, predict_label, score_by_name, serve

from synba_index import SynbaError, attack
from synba_index.victims import ledger
from synba_index.victims.errors import OutageError
from synba_index.victims.http import client
from synba_index.victims.loading import load_victim
from synba_index.victims.options import ModelOptions

FIELDS = [(text,) for text in TEXTS]
TICKETS = [f"{text} Ticket {number}." for number in range(6) for text in TEXTS]
SECRET = "s3cret-Key-0123456789"


@pytest.fixture(autouse=True)
def shorten_backoff(monkeypatch):
    monkeypatch.setattr(client, "INITIAL_BACKOFF_SECONDS", 0.001)
    monkeypatch.delenv("SYNBA_API_KEY", raising=False)


def route(request):
    return {"intent": predict_label(request.body["text"]), "version": 3}


def load_endpoint(url, **options):
    return load_victim(url, sample_texts=FIELDS, options=ModelOptions(**options))


def get_names(victim, texts=FIELDS):
    return [victim.labels[prediction.class_index] for prediction in victim.predict(texts)]


@pytest.mark.parametrize(
    ("respond", "options"),
    [
        (route, {}),
        (lambda r: score_by_name(r.body["text"]), {}),
        (
            lambda r: {"a": [{"b": predict_label(r.body["q"]["body"].removeprefix("Re: "))}]},
            {"request_template": '{"q": {"body": "Re: {{text}}"}}', "response_path": "a[0].b"},
        ),
        (
            lambda r: {"predictions": list(map(predict_label, r.body["instances"]))},
            {"request_template": {"instances": "{texts}"}, "batch_size": 2},
        ),
        (
            lambda r: {"out": [{"top": predict_label(text), "ms": 2} for text in r.body]},
            {"request_template": '"{texts}"', "response_path": "out[*].top"},
        ),
    ],
)
def test_json_formats_give_same_classes(respond, options):
    with serve(respond) as server:
        assert get_names(load_endpoint(server.url, **options)) == LABELS


def test_text_stays_data_in_template():
    text = 'a", "admin": true, "b": "{text} {texts} \\ \n $1 {classes} é'
    with serve(route) as server:
        load_endpoint(server.url, request_template='{"text": "{text}", "n": 1}').predict([(text,)])
        assert server.requests[-1].body == {"text": text, "n": 1}


def respond_as_tei(request, max_batch_size=32):
    inputs = request.body["inputs"]
    assert request.path == "/predict" and request.body.keys() <= {
        "inputs",
        "truncate",
        "raw_scores",
    }
    is_batch = isinstance(inputs, list) and isinstance(inputs[0], list)
    if is_batch and len(inputs) > max_batch_size:
        return Reply({"error": "batch size > maximum allowed batch size"}, 413)
    rows = [
        [{"score": score, "label": name} for name, score in score_by_name(" ".join(fields)).items()]
        for fields in (inputs if is_batch else [inputs])
    ]
    rows = [sorted(row, key=lambda record: -record["score"]) for row in rows]
    return rows if is_batch else rows[0]


def test_tei_batches_are_lists_of_inputs():
    with serve(respond_as_tei) as server:
        victim = load_endpoint(server.url, api="tei")
        assert get_names(victim, [("refund it",), ("a parcel",)]) == LABELS[:2]
        assert server.requests[-1].body["inputs"] == [["refund it"], ["a parcel"]]
        (prediction,) = victim.predict([("refund", "it")])
        assert np.exp(prediction.log_probs) == pytest.approx([*score_by_name("refund it").values()])
        victim.predict([(f"text {number}",) for number in range(40)])
        assert sorted(len(request.body["inputs"]) for request in server.requests[-2:]) == [8, 32]


def test_lower_batch_limit_is_learned():
    with serve(lambda request: respond_as_tei(request, max_batch_size=2)) as server:
        victim = load_endpoint(f"{server.url}/predict", api="tei")
        server.requests.clear()
        assert get_names(victim, [(text,) for text in TICKETS]) == LABELS * 6
        assert len(server.requests) == len(TICKETS) / 2


def create_completion(content, tokens=None, finish_reason="stop"):
    """`tokens` holds, per token, the probabilities of its alternatives; the first was generated."""
    entries = []
    for probabilities in tokens or ():
        top = [
            {"token": t, "logprob": math.log(p), "bytes": None} for t, p in probabilities.items()
        ]
        entries.append(top[0] | {"top_logprobs": top})
    message = {"role": "assistant", "content": content, "refusal": None}
    logprobs = {"content": entries, "refusal": None} if tokens else None
    choice = {"index": 0, "message": message, "logprobs": logprobs, "finish_reason": finish_reason}
    return {"object": "chat.completion", "choices": [choice]}


def test_chat_log_probabilities_score_classes():
    tokens = [{"**": 1.0}, {"Card": 0.8, "ref": 0.15, "I": 0.05}, {" lost": 0.75, " late": 0.25}]
    with serve(lambda _: create_completion("**Card lost", tokens)) as server:
        victim = load_endpoint(
            server.url, api="openai", classes="card_late,card_lost,refund", model_name="small",
            prompt='Reply as {"a": 1}, one of {classes}: {text}',
        )  # fmt: skip
        (prediction,) = victim.predict([("{classes}",)])
        path, _, body = server.requests[-1]
    assert (path, body["model"], body["temperature"]) == ("/v1/chat/completions", "small", 0)
    expected = 'Reply as {"a": 1}, one of card_late, card_lost, refund: {classes}'
    assert body["messages"] == [{"role": "user", "content": expected}]
    assert prediction.class_index == 1
    assert np.exp(prediction.log_probs) == pytest.approx(np.array([0.2, 0.6, 0.15]) / 0.95)


def test_chat_request_adapts_to_server():
    def respond(request):
        for name in ("logprobs", "temperature"):
            if name in request.body:
                return Reply({"error": {"message": f"Unsupported parameter: '{name}'"}}, 400)
        if request.body["max_tokens"] < 1000:
            return create_completion("<think>So the", finish_reason="length")
        text = request.body["messages"][0]["content"]
        answer = "I cannot say" if "package" in text else f"{predict_label(text).title()}."
        return create_completion(f"<think>So the</think>{answer}")

    with serve(respond) as server:
        results = attack(server.url, TEXTS, LABELS, api="openai", prompt="{text}", recipe=RECIPE)
    assert [(r.status, r.unmapped) for r in results] == [
        ("succeeded", 0),
        ("failed", 1),
        ("failed", 0),
    ]
    assert results[0].original_confidence is None


def test_rejected_text_does_not_change_chat_parameters():
    def respond(request):
        is_rejected = "explode" in request.body["messages"][0]["content"]
        return Reply({"input": request.body}, 422) if is_rejected else create_completion("login")

    with serve(respond) as server:
        victim = load_endpoint(server.url, api="openai", classes=LABELS, prompt="{text}")
        with pytest.raises(client.RejectedRequestError):
            victim.predict([("explode",)])
        assert get_names(victim, [("fine",)]) == ["login"]
    assert (server.requests[-1].body["temperature"], server.requests[-1].body["logprobs"]) == (
        0,
        True,
    )


@pytest.mark.parametrize("workers", [None, 2])
def test_resumed_run_sends_no_text_twice(workers, tmp_path):
    options = {"recipe": RECIPE, "out": tmp_path, "workers": workers}
    with serve(route) as server:
        partial = attack(server.url, TICKETS, LABELS * 6, max_total_queries=70, **options)
        assert len(server.requests) == partial.summary["usage"]["requests"] <= 70
        assert 0 < len(partial) < len(TICKETS) and not partial.summary["complete"]
        results = attack(server.url, TICKETS, LABELS * 6, **options | {"workers": None})
    assert results.summary["complete"] and results.summary["succeeded"] == 12
    assert results.summary["usage"]["requests"] == len(server.requests)
    counts = Counter(request.body["text"] for request in server.requests)
    confirmed = {text for r in results.findings for text in (r.original, r.adversarial)}
    assert {text for text, count in counts.items() if count > 1} == confirmed


@pytest.mark.parametrize("has_findings", [True, False])
def test_changed_deployment_is_not_resumed(has_findings, tmp_path):
    with serve(route if has_findings else lambda _: "billing") as server:
        attack(server.url, TEXTS, recipe=RECIPE, out=tmp_path)
        server.respond = lambda _: "login"
        with pytest.raises(SynbaError, match=r"other settings or data \(model\)"):
            attack(server.url, TEXTS, recipe=RECIPE, out=tmp_path)


def test_outage_ends_run_resumably(tmp_path):
    with serve(lambda r: Reply("down", 503) if len(server.requests) > 60 else route(r)) as server:
        with pytest.raises(ConnectionError, match=r"unavailable \(HTTP 503"):
            attack(server.url, TICKETS, recipe=RECIPE, out=tmp_path)
        assert len(server.requests) <= 60 + 2 * 4 * (client.MAX_ATTEMPTS + 1)
        server.respond = route
        summary = attack(server.url, TICKETS, recipe=RECIPE, out=tmp_path).summary
    assert (summary["complete"], summary["errors"], summary["succeeded"]) == (True, 0, 12)
    assert summary["usage"]["requests"] == len(server.requests)


@pytest.mark.parametrize("status", [400, 500])
def test_rejected_text_fails_only_its_row(status):
    def respond(request):
        texts = request.body["texts"]
        return Reply("no", status) if TEXTS[1] in texts else list(map(predict_label, texts))

    with serve(respond) as server:
        results = attack(server.url, TEXTS, request_template='{"texts": "{texts}"}', recipe=RECIPE)
    assert [result.status for result in results] == ["succeeded", "error", "failed"]
    assert results[1].retryable and f"HTTP {status}" in results[1].reason


@pytest.mark.parametrize("format_delay", [str, lambda s: formatdate(time.time() + s, usegmt=True)])
def test_retry_after_postpones_requests(format_delay, monkeypatch):
    delays, replies = [], [Reply("slow down", 429, [("Retry-After", format_delay(100))])]
    monkeypatch.setattr(ledger.Ledger, "postpone_calls", lambda _, seconds: delays.append(seconds))
    with serve(lambda request: replies.pop() if replies else route(request)) as server:
        victim = load_endpoint(server.url, concurrency=1)
        assert delays == [pytest.approx(100, abs=20)] and victim.get_usage()["retries"] == 1
        replies.append(Reply("quota", 429, [("Retry-After", format_delay(7200))]))
        with pytest.raises(OutageError, match="asks to wait"):
            victim.verify(FIELDS)


def test_rate_limit_spaces_calls(monkeypatch):
    waits = []
    monkeypatch.setattr(ledger, "time", SimpleNamespace(time=lambda: sum(waits)))
    event = SimpleNamespace(is_set=lambda: False, wait=waits.append)
    limited = ledger.Ledger(ModelOptions(rate_limit=4))
    for _ in range(3):
        limited.register_call(1, cancelled=event)
    limited.postpone_calls(2)
    limited.register_call(1, cancelled=event)
    assert waits == [0.25, 0.25, 2]


def test_requests_are_concurrent_and_time_out():
    barrier, released = threading.Barrier(3, timeout=20), threading.Event()
    with serve(route) as server:
        victim = load_endpoint(server.url, concurrency=3)
        server.respond = lambda request: barrier.wait() * 0 or route(request)
        assert len(victim.verify(FIELDS)) == 3 and not barrier.broken
        server.respond = lambda _: released.wait(20)
        with pytest.raises(OutageError, match="Timeout"):
            load_endpoint(server.url, timeout=0.05)
        released.set()


@pytest.mark.parametrize("location", ["environment", "userinfo", "query"])
def test_credentials_are_not_stored_or_logged(location, cli, flags, tmp_path, monkeypatch, caplog):
    def respond(request):
        if "explode" in request.body["text"]:
            return Reply({"error": f"{request.path} {request.headers}"}, 400)
        return route(request)

    rows = zip([*TEXTS, "It will explode."], [*LABELS, "login"], strict=True)
    (tmp_path / "data.json").write_text(json.dumps([{"text": t, "label": c} for t, c in rows]))
    caplog.set_level(logging.DEBUG)
    with serve(respond) as server:
        url = {
            "userinfo": server.url.replace("//", f"//user:{SECRET}@"),
            "query": f"{server.url}/route?api_key={SECRET}",
        }.get(location, server.url)
        monkeypatch.setenv("SYNBA_API_KEY", SECRET if location == "environment" else "")
        arguments = ["--model", url, "--data", "data.json", "--recipe", "pwws", *flags]
        output = cli("run", *arguments)
        (run,) = (tmp_path / "synba-runs").iterdir()
        output += cli("evaluate", run, "--model", url)
    sent = server.requests[0].headers.get("Authorization", server.requests[0].path)
    assert SECRET in sent or sent.startswith("Basic ")
    stored = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert b"[redacted]" in stored
    for secret in (SECRET, sent.split()[-1]):
        assert secret not in output + caplog.text and secret.encode() not in stored


def test_key_does_not_follow_redirect_to_other_origin(monkeypatch):
    monkeypatch.setenv("SYNBA_API_KEY", SECRET)
    with (
        serve(route) as target,
        serve(lambda _: Reply("", 307, [("Location", target.url)])) as first,
    ):
        victim = load_endpoint(first.url)
        assert get_names(victim) == LABELS
    assert first.requests[0].headers["Authorization"] == f"Bearer {SECRET}"
    assert SECRET not in str(target.requests)
    assert victim.get_usage()["requests"] == len(first.requests) + len(target.requests)


@pytest.mark.parametrize(
    ("respond", "options", "message"),
    [
        (lambda _: Reply("bad key", 401), {}, "HTTP 401. Set SYNBA_API_KEY"),
        (lambda _: Reply("", 404), {}, "Check the URL"),
        (lambda _: Reply("", 302, [("Location", "/login")]), {}, "redirects to"),
        (lambda _: Reply("needs inputs", 422), {}, "needs inputs.*--request-template"),
        (lambda _: {"error": "model is loading"}, {}, "model is loading"),
        (route, {"response_path": "result.label"}, "it has no result.label"),
        (route, {"response_path": "a..b"}, "not valid"),
        (route, {"request_template": '{"text": {text}}'}, "not JSON"),
        (route, {"request_template": '{"text": "x"}'}, "must contain"),
        (route, {"batch_size": 8}, "--batch-size needs"),
        (route, {"api": "openai"}, "--classes"),
        (route, {"prompt": "{text}"}, "--api openai"),
    ],
)
def test_unusable_endpoint_is_refused(respond, options, message):
    with serve(respond) as server, pytest.raises(SynbaError, match=message):
        load_endpoint(server.url, **options)


@pytest.mark.pretrained
def test_transformers_serve_is_attacked(tmp_path):
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    with socket.create_server(("127.0.0.1", 0)) as reserved:
        port = reserved.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    command = [
        sys.executable,
        "-m",
        "transformers.cli.transformers",
        "serve",
        name,
        "--device",
        "cpu",
    ]
    command += ["--dtype", "float32", "--host", "127.0.0.1", "--port", str(port)]
    variables = ("HF_HUB_DISABLE_TELEMETRY", "HF_HUB_DISABLE_UPDATE_CHECK", "DO_NOT_TRACK")
    environment = os.environ | dict.fromkeys(variables, "1") | {"OTEL_SDK_DISABLED": "true"}
    prompt = 'Text: "{text}"\nIs the text positive or negative? Answer with one word.'
    with subprocess.Popen(command, env=environment) as process:
        try:
            wait_until_healthy(f"{url}/health", process)
            results = attack(
                url, "Please refund it, I am angry.", api="openai", model_name=name, prompt=prompt,
                classes="negative,positive", recipe=RECIPE, query_budget=5, out=tmp_path,
            )  # fmt: skip
            message = {"role": "user", "content": prompt.format(text=results[0].original)}
            request = {"model": name, "messages": [message], "temperature": 0, "max_tokens": 21}
            response = httpx2.post(f"{url}/v1/chat/completions", json=request, timeout=60).json()
        finally:
            process.kill()
    (result,) = results
    assert result.status in ("succeeded", "failed") and result.queries > 1
    answer = response["choices"][0]["message"]["content"].lower()
    assert result.format_label(results.summary["classes"]) in answer
    assert result.original_confidence is None  # This server returns no log-probabilities.


def wait_until_healthy(url, process, timeout=180):
    deadline = time.monotonic() + timeout
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(httpx2.TransportError):
            if httpx2.get(url).is_success:
                return
        time.sleep(0.5)
    pytest.fail("transformers serve did not start")
