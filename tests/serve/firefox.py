"""Firefox, driven with real keys and clicks over its Marionette port. Playwright cannot do that."""

import itertools
import json
import os
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

ENTER = "\ue007"
PREFERENCES = {"marionette.port": 0, "network.dns.disabled": True, "intl.locale.requested": "en-US"}


def soon(look, wanted=""):
    deadline = time.monotonic() + 120
    while not (found := look()) or wanted not in found:
        assert time.monotonic() < deadline, found
        time.sleep(0.05)
    return found


class Firefox:
    def __init__(self, stream):
        self._stream, self._numbers = stream, itertools.count()
        self._read()
        self.do("NewSession")

    def do(self, command, **given):
        body = json.dumps([0, next(self._numbers), f"WebDriver:{command}", given]).encode()
        self._stream.write(b"%d:%s" % (len(body), body))
        self._stream.flush()
        *_, error, reply = self._read()
        assert not error
        return reply and reply.get("value")

    def run(self, script):
        return self.do("ExecuteScript", script=f"return {script}", args=[])

    def click(self, selector):
        self.do("ElementClick", id=self._find(selector))

    def type(self, selector, text):
        self.run(f"document.querySelector('{selector}').focus()")
        keys = [{"type": way, "value": key} for key in text for way in ("keyDown", "keyUp")]
        self.do("PerformActions", actions=[{"type": "key", "id": "keys", "actions": keys}])

    def wait_for(self, selector, text):
        soon(lambda: self.run(f"document.querySelector('{selector}')?.innerText"), text)

    def _find(self, selector):
        return next(iter(self.do("FindElement", using="css selector", value=selector).values()))

    def _read(self):
        digits = itertools.takewhile(bytes.isdigit, iter(lambda: self._stream.read(1), None))
        return json.loads(self._stream.read(int(b"".join(digits))))


@contextmanager
def firefox(program, zone):
    (profile := Path("profile").resolve()).mkdir()
    lines = (f"user_pref({json.dumps(x)}, {json.dumps(y)});\n" for x, y in PREFERENCES.items())
    (profile / "user.js").write_text("".join(lines))
    line = [program, "--headless", "--marionette", "--no-remote", "--profile", profile]
    noted, own = profile / "MarionetteActivePort", {"TZ": zone, "HOME": str(profile), "LC_ALL": "C"}
    with subprocess.Popen(line, env=os.environ | own) as process:
        try:
            port = int(soon(lambda: noted.exists() and noted.read_text()))
            with socket.create_connection(("127.0.0.1", port)) as link, link.makefile("rwb") as own:
                yield Firefox(own)
        finally:
            process.terminate()
