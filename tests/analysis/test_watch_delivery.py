"""What `--notify` sends, to a webhook on loopback."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import polars as pl
import pytest

from fabcore.cli import alerts, main
from tests.analysis.loads import DAY, HOUR, days_of
from tests.support.workloads import operation, table

NAME = "Capacity 1"
# On an F16 each day is delayed from about 09:08. On the last, a spike at 10:00 brings rejection.
ROWS = pl.concat([days_of(3, 8, 16), table(operation(2 * DAY + 10 * HOUR, 60_000))]).with_columns(
    capacity=pl.lit(NAME), item=pl.lit("[a](http://x) <!channel>")
)


@pytest.fixture
def hook(monkeypatch, tmp_path):
    """A webhook that keeps what it is sent, and answers with its `status`."""
    monkeypatch.setattr("click.get_app_dir", lambda name: str(tmp_path / "settings"))

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            time.sleep(server.delay_seconds)
            server.messages += [body] * (server.status == 200)
            self.send_response(server.status)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.messages, server.status, server.delay_seconds = [], 200, 0
        server.url = f"json://127.0.0.1:{server.server_port}/s3cret"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def run(cli, hook, tmp_path, monkeypatch):
    """Watch at a time of the last day, and return the exit status and the new titles."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FABCORE_NOTIFY", hook.url)
    ROWS.write_parquet("ops.parquet")

    def watch(time, *more, source="ops.parquet", state="state.json"):
        before = len(hook.messages)
        at = f"2026-03-04T{time}"
        ran = cli("watch", source, "--sku", "F16", "--at", at, "--state", state, *more)
        assert "s3cret" not in ran.output + ran.stderr
        return ran.exit_code, [each["title"][len("fabcore: ") :] for each in hook.messages[before:]]

    return watch


ALERT = [f"alert for {NAME}"]


def test_an_incident_is_sent_once_again_when_it_gets_worse_and_then_cleared(run, hook):
    assert run("03:00") == (0, [])
    hook.status = 500
    assert run("08:40") == (2, [])
    hook.status = 200
    assert [
        run(time) for time in ("08:45", "09:30", "10:05", "10:10", "11:30", "20:00", "21:00")
    ] == [
        (1, ALERT),
        (1, []),
        (1, ALERT),
        (1, []),
        (1, []),
        (0, [f"all clear for {NAME}"]),
        (0, []),
    ]
    assert "[a] (http://x) < !channel>" in hook.messages[0]["message"]
    assert "interactive rejection" in hook.messages[1]["message"]
    assert "s3cret" not in Path("state.json").read_text()


@pytest.mark.parametrize(
    ("source", "more", "cause"),
    [
        ("cut.parquet", [], "cut.parquet"),
        ("gone.parquet", [], "gone.parquet"),
        ("ops.parquet", ["--scenario", "gone.toml"], "gone.toml"),
        ("ops.parquet", ["--output", "gone/watch.json"], "its folder does not exist"),
    ],
)
def test_it_says_once_that_it_cannot_run(run, hook, source, more, cause):
    Path("cut.parquet").write_bytes(Path("ops.parquet").read_bytes()[:500])
    fail = partial(run, "03:00", *more, source=source)
    assert [fail(), fail(), run("03:00"), fail()] == [
        (2, ["watch cannot run"]),
        (2, []),
        (0, ["watch runs again"]),
        (2, ["watch cannot run"]),
    ]
    assert cause in hook.messages[0]["message"]


def test_a_fault_of_its_own_is_sent_too(run, hook, monkeypatch):
    monkeypatch.setattr("fabcore.cli.watch.watch", lambda *_, **__: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        run("03:00")
    assert "ZeroDivisionError" in hook.messages[0]["message"]


@pytest.mark.parametrize(
    ("state", "text"),
    [
        ("state.json", ""),
        ("state.json", '{"0a'),
        ("state.json", "[1]"),
        ("ops.parquet/s.json", None),
    ],
)
def test_a_broken_state_file_costs_no_alert_and_repeats_none(run, state, text):
    if text is not None:
        Path(state).write_text(text)
    assert [run("09:30", state=state) for _ in range(2)] == [(1, ALERT), (1, [])]
    assert not text or Path(state).read_text() == text


def test_a_bad_metrics_path_or_second_url_costs_no_alert(run, hook):
    assert run("09:30", "--prometheus", "gone/watch.prom") == (2, ALERT)
    urls = "--notify", "nothing://s3cret", "--notify", hook.url
    assert run("10:05", *urls, "--prometheus", "watch.prom") == (2, ALERT)
    assert "fabcore_alert" in Path("watch.prom").read_text()


def test_two_runs_at_once_send_one_message(hook, tmp_path):
    hook.delay_seconds = 0.2
    ROWS.write_parquet(source := tmp_path / "ops.parquet")
    arguments = [source, "--sku", "F16", "--at", "2026-03-04T09:30", "--notify", hook.url]
    arguments += ["--state", tmp_path / "state.json"]

    def watch(_):
        with pytest.raises(SystemExit, match="1"):
            main(["watch", *map(str, arguments)])

    with ThreadPoolExecutor() as pool:
        list(pool.map(watch, range(2)))
    assert len(hook.messages) == 1


def test_an_incident_that_an_earlier_release_sent_stays_open(run, hook):
    stored = (Path(__file__).parent / "stored" / "watch-state-2e211b5.json").read_text()
    # The key is the digest of the URL, whose port differs from run to run.
    (digest,) = json.loads(stored)
    assert alerts._digest("json://127.0.0.1:44951/hook") == digest
    Path("state.json").write_text(stored.replace(digest, alerts._digest(hook.url)))
    assert [run("09:30"), run("20:00")] == [(1, []), (0, [f"all clear for {NAME}"])]


def test_a_review_is_sent_once_when_action_is_due(cli, hook, tmp_path):
    days_of(8, 6).write_parquet(source := tmp_path / "ops.parquet")

    def review(sku):
        return cli("review", source, "--sku", sku, "--notify", hook.url)

    assert (review("F8").exit_code, hook.messages) == (0, [])
    assert review("F32").exit_code == 1
    (sent,) = hook.messages
    assert sent["title"].endswith("action is due") and "Resize default to F8" in sent["message"]
    assert (review("F32").exit_code, len(hook.messages)) == (1, 1)
    hook.status = 500
    failed = review("F2")
    assert failed.exit_code == 2 and "reject" in failed.stdout and "s3cret" not in failed.output
    hook.status = 200
    assert (review("F2").exit_code, len(hook.messages)) == (1, 2)


def test_a_review_says_once_that_it_cannot_run_and_shares_the_state_with_watch(run, cli, hook):
    for _ in range(2):
        assert cli("review", "gone.parquet", "--state", "state.json").exit_code == 2
        assert run("03:00") == (0, [])
    assert [each["title"] for each in hook.messages] == ["fabcore: review cannot run"]


def test_one_message_goes_to_every_url_that_works(run, cli, hook):
    urls = "--notify", "nothing://s3cret", "--notify", hook.url
    ran = cli("review", "ops.parquet", "--sku", "F2", *urls)
    assert "does not know URL 1" in ran.stderr and len(hook.messages) == 1
