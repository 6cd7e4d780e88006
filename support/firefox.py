"""The installed Firefox, driven by Marionette, since Playwright cannot drive its extended-support release."""

import io
import shutil
from contextlib import contextmanager

from marionette_driver import Wait
from marionette_driver.keys import Keys
from marionette_driver.marionette import Marionette
from PIL import Image

from support.processes import free_port

PATIENCE_S = 60
# Firefox calls its makers in the background. With no proxy and no name to look up, it reaches only the test's server.
OFFLINE = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "dom.push.connection.enabled": False,
    "app.normandy.enabled": False,
    "browser.region.network.url": "",
}
KEYS = {
    "Enter": Keys.RETURN,
    "Escape": Keys.ESCAPE,
    "Shift": Keys.SHIFT,
    "Space": " ",
    "Tab": Keys.TAB,
    "ArrowUp": Keys.ARROW_UP,
    "ArrowDown": Keys.ARROW_DOWN,
}
# The viewer is in a shadow tree, which a selector does not enter.
FIND = """const shadows = [...document.querySelectorAll("*")].map((each) => each.shadowRoot).filter(Boolean);
return [document, ...shadows].map((root) => root.querySelector(arguments[0])).find(Boolean) ?? null;"""


def program():
    """Return the path of Firefox, or None if it is not installed."""
    return shutil.which("firefox-esr") or shutil.which("firefox")


@contextmanager
def running_firefox(folder):
    """Start Firefox with a new profile in `folder`, and yield its tab."""
    options = {"app": "fxdesktop", "headless": True, "prefs": OFFLINE, "workspace": str(folder), "gecko_log": "-"}
    driver = Marionette(bin=program(), port=free_port(), **options)
    try:
        driver.start_session()
        driver.set_window_rect(width=1024, height=850)
        yield FirefoxTab(driver)
    finally:
        driver.cleanup()


class FirefoxTab:
    """What a person does in the tab, with the events of a real keyboard and mouse. Elements go by CSS selectors."""

    def __init__(self, driver):
        self.driver = driver

    def find(self, selector):
        """Return an element, once there is one."""
        return self._wait(lambda: self.driver.execute_script(FIND, [selector]), f"There is no {selector}")

    def text(self, selector):
        """Return an element's text, once it has some."""
        return self._wait(lambda: self.find(selector).get_property("textContent"), f"{selector} is empty")

    def expect(self, selector, text):
        """Wait until an element's text contains `text`."""
        self._wait(lambda: text in self.text(selector), f"{selector} does not say '{text}'")

    def grey(self, selector):
        """Return the grey that the screen shows at the middle of an element."""
        content = self.driver.screenshot(self.find(selector), format="binary", full=False)
        picture = Image.open(io.BytesIO(content)).convert("L")
        return picture.getpixel((picture.width // 2, picture.height // 2))

    def press(self, *chords):
        """Press keys in turn, such as "a" and "Shift+ArrowUp"."""
        keyboard = self.driver.actions.sequence("key", "keyboard")
        for chord in chords:
            keys = [KEYS.get(name, name) for name in chord.split("+")]
            for key in keys:
                keyboard.key_down(key)
            for key in reversed(keys):
                keyboard.key_up(key)
        keyboard.perform()

    def drag(self, selector, start, end, button=0):
        """Drag between two places, given in pixels from the middle of an element."""
        element = self.find(selector)
        mouse = self.driver.actions.sequence("pointer", "mouse", {"pointerType": "mouse"})
        mouse.pointer_move(*start, origin=element).pointer_down(button)
        mouse.pointer_move(*end, origin=element).pointer_up(button).perform()

    def wheel(self, selector, pixels):
        """Turn the wheel over an element."""
        self.driver.actions.sequence("wheel", "wheel").scroll(0, 0, 0, pixels, origin=self.find(selector)).perform()

    def _wait(self, condition, failure):
        return Wait(self.driver, timeout=PATIENCE_S).until(lambda _: condition(), message=failure)
