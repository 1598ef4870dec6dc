"""A browser that stays on this machine."""

import shutil
from urllib.parse import urlsplit

import pytest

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
    from playwright.sync_api import sync_playwright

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
