"""Chromium and Firefox through WebDriver, and a relay that lets a test take the service away."""

import base64
import os
import shutil
import socket
import socketserver
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from selenium import webdriver
from selenium.common import NoSuchElementException, StaleElementReferenceException
from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By
from serving import missing

PATIENCE_SECONDS = 60
CHROMIUM_ARGUMENTS = [
    *("--headless", "--no-sandbox", "--disable-gpu", "--disable-quic", "--disable-dev-shm-usage", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--disable-smooth-scrolling", "--lang=en-US"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
FIREFOX_PREFERENCES = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "browser.download.folderList": 2,
    "browser.download.alwaysOpenPanel": False,
    "general.smoothScroll": False,
}
# Faults outlive a reload, so that the end of a test sees them all.
WATCH = """
const note = (text) => sessionStorage.setItem("faults", (sessionStorage.getItem("faults") ?? "") + text + "\\n");
addEventListener("error", (event) => note(event.message));
addEventListener("unhandledrejection", (event) => note(event.reason));
addEventListener("securitypolicyviolation", (event) => note(event.blockedURI));
"""
GIVE = """
const [type, files, link] = arguments;
const transfer = new DataTransfer();
for (const [name, content] of files) {
  transfer.items.add(new File([Uint8Array.from(atob(content), (letter) => letter.charCodeAt(0))], name));
}
if (link) transfer.setData("text/uri-list", link);
const event = new Event(type, { bubbles: true, cancelable: true });
document.body.dispatchEvent(Object.assign(event, { clipboardData: transfer, dataTransfer: transfer }));
"""


def program(name):
    """On the path, or in the conda environment that LOGOSEEK_FIREFOX names."""
    path = os.pathsep.join([f"{os.environ.get('LOGOSEEK_FIREFOX', '/tmp/logoseek-firefox')}/bin", os.environ["PATH"]])
    return shutil.which(name, path=path) or missing(f"{name} is not installed")


def chromium(downloads):
    options = webdriver.ChromeOptions()
    options.binary_location = program(os.environ.get("LOGOSEEK_CHROMIUM", "chromium"))
    options.add_experimental_option("prefs", {"download.default_directory": str(downloads)})
    for argument in CHROMIUM_ARGUMENTS:
        options.add_argument(argument)
    return webdriver.Chrome(options, webdriver.ChromeService(program("chromedriver")))


def firefox(downloads):
    options = webdriver.FirefoxOptions()
    options.binary_location = str(Path(program("firefox")).resolve())
    options.add_argument("-headless")
    for name, value in (FIREFOX_PREFERENCES | {"browser.download.dir": str(downloads)}).items():
        options.set_preference(name, value)
    return webdriver.Firefox(options, webdriver.FirefoxService(program("geckodriver")))


class Page:
    """What a user does on the page. Whatever looks for something waits for it."""

    def __init__(self, driver, downloads, folder):
        self.driver, self.downloads, self.folder, self.run = driver, downloads, folder, driver.execute_script

    def open(self, url):
        self.driver.get("about:blank")
        self.driver.get(url)
        self.run(WATCH)

    def reload(self):
        self.driver.refresh()
        self.run(WATCH)

    def resize(self, width, height):
        self.driver.set_window_size(width, height)
        across, down = self.run("return [outerWidth - innerWidth, outerHeight - innerHeight]")
        self.driver.set_window_size(width + across, height + down)

    def until(self, look, test=bool):
        deadline, seen = time.monotonic() + PATIENCE_SECONDS, None
        while time.monotonic() < deadline:
            with suppress(NoSuchElementException, StaleElementReferenceException):
                if test(seen := look()):
                    return seen
            time.sleep(0.03)
        raise AssertionError(f"last saw {seen!r} on a page that says {self.text('body')!r}")

    def all(self, selector, text=""):
        """The visible elements that hold a text."""
        script = "return [...document.querySelectorAll(arguments[0])].filter((found) => "
        return self.run(script + "found.checkVisibility() && found.textContent.includes(arguments[1]))", selector, text)

    def one(self, selector, text=""):
        return self.until(lambda: self.all(selector, text))[0]

    def click(self, selector, text=""):
        self.until(lambda: self.one(selector, text).click(), lambda _: True)

    def texts(self, selector):
        return self.run("return [...document.querySelectorAll(arguments[0])].map((x) => x.textContent)", selector)

    def text(self, selector):
        return self.run("return document.querySelector(arguments[0]).innerText", selector)

    def titles(self):
        return self.texts(".hit .title")

    def expect_first(self, title):
        self.until(self.titles, lambda titles: titles[:1] == [title])

    def press(self, *keys):
        self.driver.switch_to.active_element.send_keys(*keys)

    def pick(self, content, name="query.png"):
        (file := self.folder / name).write_bytes(content)
        self.driver.find_element(By.ID, "file").send_keys(str(file))
        return file

    def give(self, way, files=(), link=None):
        self.run(GIVE, way, [(name, base64.b64encode(content).decode()) for name, content in files], link)

    def box(self, selector):
        rectangle = self.run("return arguments[0].getBoundingClientRect().toJSON()", self.one(selector))
        return [rectangle[side] for side in ("x", "y", "width", "height")]

    def drag(self, start, end):
        actions = ActionChains(self.driver, duration=0)
        pointer = actions.w3c_actions.pointer_action
        pointer.move_to_location(*map(round, start)).pointer_down().move_to_location(*map(round, end)).pointer_up()
        actions.perform()

    def download(self, selector):
        for old in self.downloads.iterdir():
            old.unlink()
        self.click(selector)
        [file] = self.until(lambda: [each for each in self.downloads.glob("*.html") if each.stat().st_size])
        return self.until(file.read_text, lambda text: text.rstrip().endswith("</html>"))


class Relay(socketserver.ThreadingTCPServer):
    """Passes connections on to a service while `mode` is "up". It cuts them if "down", and holds them if "hung"."""

    daemon_threads, mode = True, "up"

    def finish_request(self, request, _):
        with socket.create_connection(self.target) as service:
            threading.Thread(target=self._pass_on, args=(service, request), daemon=True).start()
            self._pass_on(request, service)

    def _pass_on(self, source, sink):
        with suppress(OSError):
            while (data := source.recv(1 << 16)) and self.mode != "down":
                while self.mode == "hung":
                    time.sleep(0.02)
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)


@contextmanager
def relayed(url):
    with Relay(("127.0.0.1", 0), None) as relay:
        relay.target, relay.url = (
            ("127.0.0.1", int(url.rpartition(":")[2])),
            f"http://127.0.0.1:{relay.server_address[1]}",
        )
        threading.Thread(target=relay.serve_forever, args=(0.02,)).start()
        try:
            yield relay
        finally:
            relay.mode = "down"
            relay.shutdown()
