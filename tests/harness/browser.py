"""The system's Chromium, driven by Playwright."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.harness.langflow import PASSWORD


@contextmanager
def new_page(langflow):
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    assert program, "The tests need Chromium on PATH. `make test` installs it."
    # The editor asks for fonts and such. No name resolves, so nothing leaves this machine.
    offline = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program, args=offline) as browser:
        context = browser.new_context(base_url=langflow.url, timezone_id="Asia/Tokyo")
        context.set_default_timeout(120_000)
        yield context.new_page()


@contextmanager
def logged_in(langflow, name):
    """A page of a browser in which this user has filled in Langflow's own login form."""
    with new_page(langflow) as page:
        page.goto("/login")
        log_in(page, name)
        yield page


def log_in(page, name):
    page.get_by_placeholder("Username").fill(name)
    page.get_by_placeholder("Password").fill(PASSWORD)
    with page.expect_response("**/api/v1/login"):
        page.get_by_role("button", name="Sign in").click()
    page.wait_for_url(lambda url: "/login" not in url, wait_until="commit")
