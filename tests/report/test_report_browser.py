import contextlib
import os
import re
import signal
import socket
import subprocess
import sys
from urllib.parse import urljoin

import numpy as np
import pytest
from made_sweeps import HOSTILE, made, random_trials, trial
from PIL import Image
from playwright.sync_api import expect

from aesweep.report.page import Report
from aesweep.store.ledger import SUMMARY

pytestmark = pytest.mark.browser
expect.set_options(timeout=60_000)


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
        expect(page.get_by_role("columnheader", name="code_size", exact=True).first).to_be_visible()
        top = min(
            page.get_by_role("link", name=re.compile("^#")).all(), key=lambda link: link.bounding_box()["y"]
        )
        assert top.text_content().startswith(f"#{results.winner.number} ")
        for number in (0, 2):
            page.get_by_role("row").filter(has_text=f"#{number} code_size").get_by_label("selection").check()
        page.get_by_role("button", name="Compare", exact=True).click()
        expect(page.get_by_text("Comparing 2 Runs")).to_be_visible()
        with shows_picture(page, run_ids[0]), shows_picture(page, run_ids[2]):
            page.get_by_text("samples.png").dispatch_event("click")  # The list can be squeezed out of sight.

        page.goto(link)
        page.get_by_role("link", name=f"#{results.winner.number} ").click()
        page.goto(urljoin(link, page.get_by_role("link", name="winner").first.get_attribute("href")))
        expect(page).to_have_url(re.compile("/models/m-"))
        expect(page.get_by_text("val/mse").first).to_be_visible()
        page.goto(link)
        page.get_by_role("link", name="summary").click()
        expect(page).to_have_url(re.compile(run_ids[SUMMARY]))
        expect(page.get_by_text(f"Trial {results.winner.number} wins")).to_be_visible()
        page.get_by_role("tab", name="Artifacts").click()
        page.get_by_text("report.html", exact=True).first.click()
        report = page.frame_locator("iframe")
        expect(report.locator("h1")).to_contain_text(f"Trial {results.winner.number} wins")
        expect(report.locator("#figure-tradeoff svg")).to_be_visible()
        assert sort_by(report, "model.code_size") == ["2", "8", "32"]
        assert sort_by(report, "model.code_size") == ["32", "8", "2"]


def test_the_table_sorts_filters_and_is_linked_to_the_charts(workdir, page):
    failed = trial(40, {"model.code_size": 9}, "FAIL", HOSTILE)
    results = made([*random_trials(40), failed], data_name=HOSTILE)
    opened(page, Report(results).write())
    assert page.evaluate("window.hacked") is None
    expect(page.locator("#trial-40")).to_contain_text(HOSTILE)
    for descending in (False, True):
        *weights, missing = sort_by(page, "model.l1_weight")
        assert weights == sorted(weights, key=float, reverse=descending) and missing == ""
    page.get_by_role("searchbox").fill("complete code_size <= 16")
    wanted = {str(each.number) for each in results.complete if each.point["model.code_size"] <= 16}
    assert set(column(page, "trial")) == wanted
    expect(page.locator('#figure-tradeoff .mark-symbol path[opacity="0.9"]')).to_have_count(len(wanted))


def opened(page, path):
    page.goto(path.as_uri())
    page.wait_for_selector("body[data-drawn]")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_the_filter_tests_the_column_that_is_named_and_outlives_a_visit_elsewhere(workdir, page):
    trials = [
        trial(n, {"model.code_size": 2 + n}, robust_mse=0.05 - n / 100, mse=(n + 1) / 100) for n in range(4)
    ]
    opened(page, Report(made(trials, objectives=["val/robust_mse"])).write())
    for text, wanted in {
        "mse<0.02": "0",
        "code_size==3": "1",
        "code_size != 3": "023",
        "mse=0.02..0.03": "12",
        "2<code_size<=4": "12",
    }.items():
        page.get_by_role("searchbox").fill(text)
        assert "".join(sorted(column(page, "trial"))) == wanted
    page.goto("about:blank")
    page.go_back()
    expect(page.locator("#shown")).to_have_text("2 of 4")
    for text, words in {"msee<1": 'no column "msee"', "mse<low": '"low" is not a number'}.items():
        page.get_by_role("searchbox").fill(text)
        expect(page.locator("#shown")).to_contain_text(words)


def test_a_mark_leads_to_its_row_its_picture_and_its_run_on_a_server(sweep, page, workdir, monkeypatch):
    sweep("name=first", "trainer.max_epochs=1")
    with ui("--port", "0") as link:
        server = link.partition("/#")[0]
        monkeypatch.setenv("MLFLOW_TRACKING_URI", server.replace("://", "://me:secret@"))
        results = sweep("name=remote", "model.code_size=2,8,32", "trainer.max_epochs=2")
        assert "secret@" not in results.folder.report.read_text()
        opened(page, results.folder.report)
        mark, winner = page.locator("#figure-tradeoff .mark-symbol path").last, results.winner.number
        mark.hover()
        expect(page.locator("#tip")).to_contain_text(f"trial: {winner}\nstate: complete")
        mark.click()
        expect(page.locator(f"#trial-{winner}")).to_be_in_viewport()
        page.locator(f"#trial-{winner}").click()
        assert page.locator("#chosen img").evaluate("image => image.naturalWidth") > 100
        page.goto(page.get_by_role("link", name="Its run in MLflow").get_attribute("href"))
        expect(page.get_by_text(f"#{winner} code_size=32").first).to_be_visible()


def test_on_a_phone_in_the_dark_and_by_keyboard(workdir, page):
    page.set_viewport_size({"width": 390, "height": 800})
    page.emulate_media(color_scheme="dark")
    opened(page, Report(made(random_trials(300))).write())
    heights = page.locator("svg text:visible").evaluate_all(
        "all => all.map(t => t.getBoundingClientRect().height)"
    )
    assert min(height for height in heights if height) >= 10
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(20, 24, 29)"
    assert page.locator("a[href]:visible, button:visible, input, [tabindex]:visible").count() < 40
    page.get_by_role("region", name="Table of trials").focus()
    for key in ("ArrowDown", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#chosen h3")).to_have_text(f"Trial {column(page, 'trial')[1]}")


def test_a_comparison_has_tooltips_links_and_a_word_on_each_sweep_that_it_cannot_draw(workdir, page, cli):
    made(random_trials(9), "a")
    made(random_trials(9, 1), "b", objectives=["val/noisy_mse"])
    made([trial(0, {}, "PRUNED")], "c")
    cli("report", "a", "b", "c")
    opened(page, workdir / "outputs/comparison.html")
    expect(page.locator("#verdict")).to_contain_text("c is not in the chart: no trial is complete")
    (mark := page.locator("#figure-fronts .mark-symbol path").last).hover()
    expect(page.locator("#tip")).to_contain_text("b, trial")
    mark.click()
    expect(page.locator("#trials .chosen")).to_be_in_viewport()


def test_firefox_draws_the_charts(workdir, tmp_path):
    """Playwright drives only its own build of Firefox, so this one is asked for a picture."""
    report, picture = Report(made(random_trials(40))).write(), tmp_path / "page.png"
    (profile := tmp_path / "profile").mkdir()
    command = [
        "firefox-esr",
        "--headless",
        "--profile",
        profile,
        "--window-size=1200,1400",
        "--screenshot",
        picture,
    ]
    subprocess.run(
        ["unshare", "--net", *command, report.as_uri()], check=True, capture_output=True, timeout=120
    )
    pixels = np.asarray(Image.open(picture).convert("RGB"), int)
    assert (np.abs(pixels - (130, 143, 157)).max(2) < 12).sum() > 300  # The complete trials' marks.


def test_ui_refuses_a_port_that_is_taken_and_only_links_to_a_users_server(sweep, cli):
    sweep("name=one", "trainer.max_epochs=1")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Cannot serve on port {port}" in cli("ui", "--port", port, code=1).stderr
    with ui("one", "--port", "0") as link:
        server = link.partition("/#")[0].replace("://", "://me:secret@")
        printed = cli("ui", env=os.environ | {"MLFLOW_TRACKING_URI": server}).stdout
    assert printed == f"The runs of one: {link}\n"
