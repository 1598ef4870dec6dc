import contextlib
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from urllib.parse import urlsplit

import pytest
from made_sweeps import HOSTILE, made, random_trials, trial
from playwright.sync_api import expect, sync_playwright

from aesweep.report.page import Report
from aesweep.store.ledger import SUMMARY

pytestmark = pytest.mark.browser
expect.set_options(timeout=60_000)

OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
MLFLOWS_OWN = ("/users/current", "/presigned-download-url", "ResizeObserver loop")
"""Requests that a server without accounts or cloud storage always refuses, and a notice of a late layout."""


@pytest.fixture
def page():
    """A console error fails the test, as does a request to another host, which is aborted."""
    faults = []

    def guard(route):
        if urlsplit(route.request.url).hostname in (None, "127.0.0.1"):
            route.continue_()
        else:
            faults.append(f"A request to {route.request.url}")
            route.abort()

    def listen(said):
        fault = f"{said.text} ({said.location['url']})"
        if said.type == "error" and not any(known in fault for known in MLFLOWS_OWN):
            faults.append(fault)

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        context = browser.new_context(viewport={"width": 1366, "height": 800})
        context.route("**/*", guard)
        context.set_default_timeout(60_000)
        page = context.new_page()
        page.on("console", listen)
        page.on("pageerror", faults.append)
        yield page
        browser.close()
    assert not faults, faults


@contextlib.contextmanager
def ui(*arguments):
    """The link that `aesweep ui` prints. Ctrl-C must end it quietly."""
    command = [sys.executable, "-m", "aesweep", "ui", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as server:
        try:
            line = server.stdout.readline()
            assert line, server.stderr.read()
            yield re.search(r"http://127\.0\.0\.1:\S+", line)[0]
            server.send_signal(signal.SIGINT)
            assert (server.communicate(timeout=30)[1], server.returncode) == ("", 0)
        finally:
            server.kill()


def column(report, name):
    index = report.locator("#trials th").all_text_contents().index(name)
    return report.locator(f"#trials tbody tr:not([hidden]) td:nth-child({index + 1})").all_text_contents()


def sort_by(report, name):
    report.locator("#trials").get_by_role("button", name=re.compile(f"^{re.escape(name)}( .)?$")).click()
    return column(report, name)


def shows_picture(page, run_id):
    return page.expect_response(lambda reply: reply.ok and "samples.png" in reply.url and run_id in reply.url)


def test_from_the_printed_link_to_the_report_inside_mlflow(sweep, page, workdir, monkeypatch):
    results = sweep("name=shown", "model.code_size=2,8,32", "trainer.max_epochs=3")
    run_ids = results.folder.ledger.run_ids()
    monkeypatch.chdir(workdir.rename(workdir.with_name("moved")))
    with ui("--port", "0") as link:
        page.goto(link)
        for each in results.trials:
            expect(page.get_by_role("link", name=f"#{each.number} {each.settings}")).to_be_visible()
        expect(page.get_by_text(str(results.winner.scores["val/mse"])[:7]).first).to_be_visible()
        for number in (0, 2):
            page.get_by_role("row").filter(has_text=f"#{number} code_size").get_by_label("selection").check()
        page.get_by_role("button", name="Compare", exact=True).click()
        expect(page.get_by_text("Comparing 2 Runs")).to_be_visible()
        with shows_picture(page, run_ids[0]), shows_picture(page, run_ids[2]):
            page.get_by_text("samples.png").dispatch_event("click")  # The list can be squeezed out of sight.

        page.goto(link)
        page.get_by_role("link", name="summary").click()
        expect(page).to_have_url(re.compile(run_ids[SUMMARY]))
        expect(page.get_by_text(f"Trial {results.winner.number} wins")).to_be_visible()
        page.get_by_role("tab", name="Artifacts").click()
        page.get_by_text("report.html", exact=True).first.click()
        report = page.frame_locator("iframe")
        expect(report.locator("h1")).to_contain_text(f"Trial {results.winner.number} wins")
        assert sort_by(report, "model.code_size") == ["2", "8", "32"]
        assert sort_by(report, "model.code_size") == ["32", "8", "2"]


def test_the_table_sorts_filters_and_is_linked_to_the_charts(workdir, page):
    failed = trial(40, {"model.code_size": 9}, "FAIL", HOSTILE)
    results = made([*random_trials(40), failed], data_name=HOSTILE)
    page.goto(Report(results).write().as_uri())
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert page.evaluate("window.hacked") is None
    expect(page.locator("#trial-40")).to_contain_text(HOSTILE)

    for descending in (False, True):
        *weights, missing = sort_by(page, "model.l1_weight")
        assert weights == sorted(weights, key=float, reverse=descending) and missing == ""

    page.get_by_role("searchbox").fill("complete code_size <= 16")
    wanted = {str(each.number) for each in results.complete if each.point["model.code_size"] <= 16}
    assert set(column(page, "trial")) == wanted
    lit = page.locator("#figure-tradeoff a:not(.faded)").evaluate_all("all => all.map(a => a.href.baseVal)")
    assert {link.removeprefix("#trial-") for link in lit} == wanted
    page.get_by_role("searchbox").fill("")

    winner = results.winner.number
    mark = page.locator(f'#figure-tradeoff a[*|href="#trial-{winner}"]')
    mark.hover()
    expect(page.locator("#tip")).to_contain_text(f"trial: {winner}\nstate: complete")
    mark.click()
    expect(page.locator(f"#trial-{winner}")).to_be_in_viewport()
    assert len(page.context.pages) == 1


def test_ui_refuses_a_port_that_is_taken_and_only_links_to_a_users_server(sweep, cli):
    sweep("name=one", "trainer.max_epochs=1")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Cannot serve on port {port}" in cli("ui", "--port", port, code=1).stderr
    with ui("one", "--port", "0") as link:
        server = link.partition("/#")[0].replace("://", "://me:secret@")
        printed = cli("ui", env=os.environ | {"MLFLOW_TRACKING_URI": server}).stdout
    assert printed == f"The runs of one: {link}\n"
