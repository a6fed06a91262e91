"""One tab of a headless Chromium, driven through its debugging pipe. It reaches nothing but localhost."""

import base64
import json
import os
import subprocess

from harness.processes import until


class Tab:
    def __init__(self, folder):
        flags = "--headless --no-sandbox --disable-gpu --no-proxy-server --disable-background-networking"
        flags += " --password-store=basic --remote-debugging-pipe --window-size=900,700"
        rules = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost"
        self.process = subprocess.Popen(
            [
                "sh",
                "-c",
                'exec chromium "$@" 3<&0 4>&1 >/dev/null 2>&1',
                "sh",
                *flags.split(),
                rules,
                f"--user-data-dir={folder}",
            ],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ
            | {
                "HOME": str(folder),
                "DBUS_SYSTEM_BUS_ADDRESS": "disabled:",
                "DBUS_SESSION_BUS_ADDRESS": "disabled:",
            },
        )
        self.count, self.unread, self.session = 0, b"", {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)

    def close(self):
        self.process.terminate()
        self.process.wait()

    def call(self, method, **parameters):
        self.count += 1
        message = {
            "id": self.count,
            "method": method,
            "params": parameters,
        } | self.session
        self.process.stdin.write(json.dumps(message).encode() + b"\0")
        self.process.stdin.flush()
        while True:
            while b"\0" not in self.unread:
                more = self.process.stdout.read1()
                assert more, "Chromium has ended."
                self.unread += more
            text, self.unread = self.unread.split(b"\0", 1)
            if (reply := json.loads(text)).get("id") == self.count:
                assert "result" in reply, reply
                return reply["result"]

    def run(self, script):
        reply = self.call(
            "Runtime.evaluate",
            expression=script,
            awaitPromise=True,
            userGesture=True,
            returnByValue=True,
        )
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def open(self, address):
        self.call("Page.navigate", url="about:blank")
        self.call("Page.navigate", url=address)
        until(
            lambda: self.run(
                "document.readyState == 'complete' && typeof show == 'function'"
            ),
            "the page",
        )

    def click(self, selector):
        """Gives the page's text, once the button has done its work."""
        self.run(f"document.querySelector({json.dumps(selector)}).onclick()")
        return self.run("document.body.innerText")

    def screenshot(self):
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])
