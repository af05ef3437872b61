"""Chromium, used as a person would."""

import shutil
from contextlib import contextmanager, suppress

from selenium import webdriver
from selenium.common import WebDriverException

from tests.support.cli import wait_for

PHONE = {"width": 360, "height": 740, "deviceScaleFactor": 2, "mobile": True}
AWAIT_CLICK = """
window.awaitsClick = true;
addEventListener("click", event => window.awaitsClick &&= !event.target.closest("button:enabled, a"), true);
"""
# A browser may merge two presses, so one is sent for certain just before its own.
DOUBLE_CLICK = """
const button = document.querySelector("button");
fetch(location.href, {method: "POST", body: new URLSearchParams(new FormData(button.form)), keepalive: true});
for (const detail of [1, 2]) button.dispatchEvent(new MouseEvent("click", {detail, bubbles: true, cancelable: true}));
"""


@contextmanager
def chromium(*flags):
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in ("--headless", "--no-sandbox", "--disable-dev-shm-usage", *flags):
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as browser:
        yield browser


@contextmanager
def signed_in(server, name="c"):
    with chromium() as browser:
        browser.get(server.page)
        follow_link(browser, f"{server.url}/review/{name}")
        yield browser


def follow_link(browser, url):
    """As from a notice. The link has no ticket, so the page adds the one that the browser has kept."""
    browser.get(url)
    wait_for(lambda: "ticket=" in browser.current_url and "Sign in" not in (shown(browser) or "Sign in"))


def as_phone(browser):
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", PHONE)


def shown(browser):
    with suppress(WebDriverException):  # One page is giving way to the next.
        return browser.execute_script("return document.body ? document.body.innerText : ''")
    return ""


def see(browser, *texts, gone="\0"):
    """Waits for the page to change by itself."""

    def is_so():
        text = shown(browser)
        return all(each in text for each in texts) and gone not in text

    try:
        wait_for(is_so)
    except AssertionError:
        raise AssertionError(f"wanted {texts} and no {gone!r} in:\n{shown(browser)}") from None


def buttons(browser):
    return browser.execute_script("return [...document.querySelectorAll('button')].map(each => each.innerText)")


def press(browser, label, then):
    """A button that moves as the mouse comes down takes no press, so it is pressed until the page has had a click."""

    def click():
        with suppress(WebDriverException):  # It has just been redrawn.
            browser.execute_script(AWAIT_CLICK)
            target = f"//*[self::button or self::a][not(@disabled)][contains(., '{label}')]"
            browser.find_element("xpath", target).click()
            return True

    def was_missed():
        with suppress(WebDriverException):  # The page is giving way to the next.
            return browser.execute_script("return window.awaitsClick")

    wait_for(lambda: click() and not was_missed(), label)
    see(browser, then)


def double_click(browser, then):
    """On the first button. It is one script, so that the page cannot redraw its buttons between the presses."""
    browser.execute_script(DOUBLE_CLICK)
    see(browser, then, gone="Not done")
