"""Chromium, with deadlines that a busy machine can meet."""

from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from sandbox.browser import installed_chromium
from tests.support.waiting import PATIENCE

expect.set_options(timeout=PATIENCE * 1000)


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=installed_chromium())


def new_context(browser, **options):
    context = browser.new_context(**options)
    context.set_default_timeout(PATIENCE * 1000)
    return context
