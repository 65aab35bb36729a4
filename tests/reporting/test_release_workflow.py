"""The commands of docs/ci.md, against a label-only router on loopback."""

import json
import shlex
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from xml.etree import ElementTree

import pytest

from synba_index.runs.run_directory import RunDirectory

DOCS = Path(__file__).parents[2] / "docs/ci.md"
# Intents by keyword. The attack may not edit "order" or "card", so those keywords are robust.
RELEASED = {"order": "refund", "lost": "lost_card"}
WORSE = {"refund": "refund", "lost": "lost_card"}
BETTER = {"order": "refund", "card": "lost_card"}


class RouterHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        text = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["text"]
        self.server.request_count += 1
        intents = (intent for word, intent in self.server.keywords.items() if word in text)
        body = json.dumps({"intent": next(intents, "other")}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def router():
    with ThreadingHTTPServer(("127.0.0.1", 0), RouterHandler) as server:
        server.keywords, server.request_count = RELEASED, 0
        Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_documented_gates_fail_on_worse_router_and_pass_on_better_one(
    cli, router, open_report, flags, tmp_path
):
    docs = DOCS.read_text().replace("localhost:8000", f"127.0.0.1:{router.server_port}")
    docs = docs.replace("\\\n", "")  # shell line continuations
    attack, export, replay, compare = (
        shlex.split(line)[1:] for line in docs.splitlines() if line.startswith("       synba ")
    )
    cheap_attack = (*flags, "--recipe=pwws", "--protect=order,card")
    rows = [f"I want a refund for order {n},refund\nI lost card {n},lost_card\n" for n in range(7)]
    (tmp_path / "tickets.csv").write_text("text,intent\n" + "".join(rows))

    cli(*attack, *cheap_attack)
    page = open_report(RunDirectory(tmp_path / "baseline"))
    assert "7 of 14" in page.inner_text("h1")
    assert f"{router.request_count} requests" in page.inner_text(".tiles")
    assert page.locator("article .content .muted").first.inner_text() == "lost_card → other"
    page.get_by_label("Reject row 1", exact=True).click()
    with page.expect_download() as download:
        page.click("#save")
    download.value.save_as(tmp_path / "baseline" / download.value.suggested_filename)
    assert "Added 6 cases" in cli(*export)
    assert "I lost card 0" not in (tmp_path / "regressions.jsonl").read_text()

    for keywords, exit_code, failure_count in ((WORSE, 1, 6), (BETTER, 0, 0)):
        router.keywords = keywords
        cli(*replay, code=exit_code)
        assert len(ElementTree.parse(tmp_path / "junit.xml").findall(".//failure")) == failure_count
        output = cli(*compare, *cheap_attack, code=exit_code)
        assert f"Newly {'broken' if exit_code else 'fixed'}: 7 rows" in output
        (tmp_path / "candidate").rename(tmp_path / f"candidate-{exit_code}")


def test_suggested_commands_omit_credentials(cli, router, tmp_path, monkeypatch):
    monkeypatch.setenv("SYNBA_API_KEY", "secret-key")
    (tmp_path / "rows.csv").write_text("text,intent\nI lost it,lost_card\nMy order,refund\n")
    output = cli(
        "run", f"--model=http://127.0.0.1:{router.server_port}/?token=secret-token",
        '--request-template={"text": "{text}", "key": "secret-key"}', "--response-path=intent",
        "--data=rows.csv", "--recipe=pwws", "--out=run",
    )  # fmt: skip
    assert '--model "$MODEL_URL" --request-template "$REQUEST_TEMPLATE"' in output
    assert "secret" not in output
    assert not any(b"secret" in path.read_bytes() for path in (tmp_path / "run").iterdir())
