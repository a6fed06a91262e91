"""Runs programs in the guest for the checks. Each request and each answer is a line of JSON.

Root's runner listens on the serial port that its argument names. It passes a request for another user to a runner in
that user's login over SSH, so that the programs have the groups, keyrings and session that PAM gives.
"""

import json
import os
import select
import subprocess
import sys
import termios
import time
import tty

PATIENCE = 120


def until(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited in vain for {what}.")
        time.sleep(0.02)


def text(data):
    return data.decode(errors="surrogateescape")


def file_with(contents=""):
    descriptor = os.memfd_create("stream")
    os.pwrite(descriptor, contents.encode(errors="surrogateescape"), 0)
    return descriptor


def contents_of(descriptor):
    return text(os.pread(descriptor, os.fstat(descriptor).st_size, 0))


class Program:
    """Its streams are files, so that it never waits for a reader."""

    def __init__(self, command, data):
        self.descriptors = [file_with(data), file_with(), file_with()]
        source, self.output, self.errors = self.descriptors
        self.process = subprocess.Popen(
            command,
            stdin=source,
            stdout=self.output,
            stderr=self.errors,
            start_new_session=True,
        )

    def said(self):
        return contents_of(self.errors)

    def kill(self):
        self.process.kill()

    def finish(self):
        # Popen's own timeout polls, which is slow on an emulated processor.
        if self.process.returncode is None:
            ending = os.pidfd_open(self.process.pid)
            self.descriptors.append(ending)
            if not select.select([ending], [], [], PATIENCE)[0]:
                self.kill()
        result = self.process.wait(), contents_of(self.output), self.said()
        for descriptor in self.descriptors:
            os.close(descriptor)
        return result


class ProgramOnTerminal(Program):
    """Its input and errors are on a controlling terminal of its own."""

    def __init__(self, command):
        self.master, self.slave = os.openpty()
        self.output = file_with()
        self.descriptors = [self.master, self.slave, self.output]
        self.shown, self.position = b"", 0
        self.process = subprocess.Popen(
            ["setsid", "--ctty", *command],
            stdin=self.slave,
            stdout=self.output,
            stderr=self.slave,
        )

    def said(self):
        while select.select([self.master], [], [], 0)[0]:
            self.shown += os.read(self.master, 4096)
        return text(self.shown)

    def sees(self, phrase):
        def is_shown():
            return phrase in self.said()[self.position :]

        until(lambda: self.process.poll() is not None or is_shown(), phrase)
        assert is_shown(), f"No '{phrase}' in: {self.said()}"
        self.position = self.said().index(phrase, self.position) + len(phrase)

    def type_secret(self, secret):
        # A prompt throws away what was typed before it turned the echo off.
        until(lambda: not termios.tcgetattr(self.slave)[3] & termios.ECHO, "no echo")
        os.write(self.master, f"{secret}\n".encode())


class Runner:
    """A request names one of these methods."""

    def __init__(self):
        self.programs = []
        self.logins = {}

    def ping(self):
        pass

    def run(self, command, data):
        return Program(command, data).finish()

    def start(self, command, has_terminal):
        program = ProgramOnTerminal(command) if has_terminal else Program(command, "")
        self.programs.append(program)
        return len(self.programs) - 1

    def program(self, number, method, *arguments):
        return getattr(self.programs[number], method)(*arguments)

    def as_user(self, user, *request):
        if user not in self.logins:
            login = ["ssh", "-i", "/etc/ssh/root_key", f"{user}@localhost"]
            self.logins[user] = subprocess.Popen(
                [*login, "exec", sys.executable, "-BS", __file__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
            )
        login = self.logins[user]
        print(json.dumps([0, *request]), file=login.stdin, flush=True)
        answer = json.loads(login.stdout.readline())
        assert "error" not in answer, answer["error"]
        return answer["value"]

    def log_out(self, user):
        if login := self.logins.pop(user, None):
            login.communicate()

    def serve(self, requests, answers):
        for line in requests:
            try:
                number, method, *arguments = json.loads(line)
            except (ValueError, TypeError):
                # The rest of a line that was sent while the guest slept.
                continue
            try:
                answer = {"value": getattr(self, method)(*arguments)}
            except Exception as error:  # noqa: BLE001
                answer = {"error": f"{type(error).__name__}: {error}"}
            print(json.dumps(answer | {"to": number}), file=answers, flush=True)


def serve_port(path):
    port = os.open(path, os.O_RDWR | os.O_NOCTTY)
    tty.setraw(port)
    with open(port, errors="replace") as requests, open(os.dup(port), "w") as answers:
        # The firmware may have left half a line.
        print("\n" + json.dumps({"to": "boot"}), file=answers, flush=True)
        Runner().serve(requests, answers)


if sys.argv[1:]:
    serve_port(sys.argv[1])
else:
    Runner().serve(sys.stdin, sys.stdout)
