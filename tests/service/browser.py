from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from stack.programs import find

expect.set_options(timeout=30_000)


@contextmanager
def chromium():
    program = find("chromium")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program) as browser:
        yield browser


@contextmanager
def opened(browser, url, **options):
    """A page whose graph is drawn. It must raise no error and load nothing from elsewhere."""
    faults = []
    # With no graphics card, the moving dots would take a core.
    with browser.new_context(viewport={"width": 1440, "height": 900}, reduced_motion="reduce", **options) as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("request", lambda request: request.url.startswith(url) or faults.append(request.url))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.goto(url)
        expect(page.locator("#canvas svg")).to_be_visible()
        yield page
    assert faults == []
