"""The system's Chromium, driven by Playwright."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.harness.langflow import PASSWORD


@contextmanager
def logged_in(langflow, name):
    """A page of a browser in which this user has filled in Langflow's own login form."""
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    assert program, "The tests need Chromium on PATH. `make test` installs it."
    # The editor asks for fonts and such. No name resolves, so nothing leaves this machine.
    offline = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program, args=offline) as browser:
        page = browser.new_page(base_url=langflow.url)
        page.set_default_timeout(120_000)
        page.goto("/login")
        page.get_by_placeholder("Username").fill(name)
        page.get_by_placeholder("Password").fill(PASSWORD)
        with page.expect_response("**/api/v1/login"):
            page.get_by_role("button", name="Sign in").click()
        page.wait_for_url(lambda url: "/login" not in url, wait_until="commit")
        yield page
