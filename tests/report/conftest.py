import os
import shutil

import pytest

import fabcore
from tests.report.pages import HOSTILE
from tests.support.workloads import operation, table


@pytest.fixture(scope="session")
def days():
    """Three days that throttle an F2 twice, the worse time because of a hostile name."""
    usual = {"workspace": "Sales", "item": "Orders", "sku": "F2"}
    hostile = {**usual, "workspace": HOSTILE, "item": HOSTILE}
    rows = [operation(start, 20, **usual) for start in range(0, 3 * 86_400, 600)]
    rows += [operation(122_410, 9_000, **hostile), *[operation(122_450, 5, **hostile)] * 9]
    rows += [operation(30_010, 2_000, **usual), operation(3_600, 40_000, "background", **usual)]
    return table(*rows)


@pytest.fixture(scope="session")
def result(days):
    return fabcore.replay(days)


@pytest.fixture(scope="session")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        program = None
    if program is None:
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up("opening the report needs Chromium on the PATH, and the playwright package")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def opened(browser, tmp_path):
    """Open a report offline, far from UTC. A message or a request fails the test."""
    contexts, trouble = [], []

    def open_report(subject, **device):
        address = subject.report(tmp_path / f"{len(contexts)}.html").as_uri()
        contexts.append(browser.new_context(offline=True, timezone_id="Asia/Kolkata", **device))
        page = contexts[-1].new_page()
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda message: trouble.append(message))
        page.on("request", lambda asked: asked.url == address or trouble.append(asked.url))
        page.goto(address)
        page.trouble = trouble
        return page

    yield open_report
    for context in contexts:
        context.close()
    assert trouble == []
