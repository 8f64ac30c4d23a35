"""Real browsers, which reach nothing but the loopback address."""

from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from stack.programs import find

expect.set_options(timeout=60_000)

DESKTOP = {"width": 1280, "height": 800}
PHONE = {"width": 390, "height": 844}
# Both also turn motion off: with no graphics card, the moving dots would take a core.
_CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--force-prefers-reduced-motion",
]
_FIREFOX_SETTINGS = {
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.trr.mode": 5,
    "network.proxy.type": 0,
    "app.update.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "ui.prefersReducedMotion": 1,
}


@contextmanager
def launched(name="chromium"):
    program = find(name)
    with sync_playwright() as playwright:
        if name == "chromium":
            browser = playwright.chromium.launch(executable_path=program, args=_CHROMIUM_FLAGS)
        else:
            # This channel drives a stock Firefox through WebDriver BiDi.
            settings = {"channel": "moz-firefox", "firefox_user_prefs": _FIREFOX_SETTINGS}
            browser = playwright.firefox.launch(executable_path=program, **settings)
        with browser:
            yield browser


@contextmanager
def opened(browser, url, viewport=DESKTOP, **options):
    """A page that has its first figures. It must raise no error and load nothing from elsewhere."""
    faults, origin = [], url.partition("/#")[0]
    with browser.new_context(viewport=viewport, **options) as context:
        context.set_default_timeout(60_000)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on("request", lambda request: request.url.startswith(origin) or faults.append(request.url))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.goto(url)
        expect(page.locator("#share")).to_contain_text("slot")
        yield page
    assert faults == []


def box(page, name):
    return page.locator(".vertex").filter(has=page.get_by_text(name, exact=True))


def tile(page, label):
    return page.locator(".tile", has_text=label)


def open_tab(page, name):
    page.get_by_role("tab", name=name).click()


def places(page, selector):
    return page.eval_on_selector_all(selector, "all => all.map(each => each.getBoundingClientRect().toJSON())")


def is_inside(inner, outer):
    """To within the pixel that rounding may take."""
    before = min(inner["left"] - outer["left"], inner["top"] - outer["top"])
    return min(before, outer["right"] - inner["right"], outer["bottom"] - inner["bottom"]) >= -1
