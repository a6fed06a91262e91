"""A program that calls libpam, and fails if the module leaves a trace in it.

Its standard input has the answers to the prompts, one a line. It prints each call's result and what it was told, as JSON.
"""

import argparse
import ctypes
import json
import os
import signal
import sys
import threading
from ctypes import CFUNCTYPE, POINTER, Structure, byref, c_char_p, c_int, c_void_p

PAM_RUSER, PAM_FAIL_DELAY = 8, 10
PAM_PROMPT_ECHO_ON, PAM_CONV_ERR = 2, 19
WAIT_FOR_CLONES_TOO = 0x40000000

libpam, libc = ctypes.CDLL("libpam.so.0"), ctypes.CDLL(None)
libc.calloc.restype, libc.strdup.restype = c_void_p, c_void_p


class Message(Structure):
    _fields_ = (("style", c_int), ("text", c_char_p))


class Response(Structure):
    _fields_ = (("text", c_void_p), ("code", c_int))


Converse = CFUNCTYPE(c_int, c_int, POINTER(POINTER(Message)), POINTER(c_void_p))


class Conversation(Structure):
    _fields_ = (("function", Converse), ("data", c_void_p))


answers, told = sys.stdin.buffer.read().splitlines(), []


@Converse
def converse(count, messages, result):
    result[0] = libc.calloc(count, ctypes.sizeof(Response))
    responses = ctypes.cast(result[0], POINTER(Response))
    for index in range(count):
        message = messages[index].contents
        if message.style > PAM_PROMPT_ECHO_ON:
            told.append(message.text.decode())
        elif answers:
            responses[index].text = libc.strdup(answers.pop(0))
        else:
            return PAM_CONV_ERR
    return 0


@CFUNCTYPE(None)
def skip_delay():
    pass


def has_children():
    try:
        os.waitpid(-1, os.WNOHANG | WAIT_FOR_CLONES_TOO)
    except ChildProcessError:
        return False
    return True


def state():
    with open("/proc/self/status") as status:
        rows = ("Uid", "Gid", "Groups", "Umask", "SigBlk", "SigIgn", "SigCgt")
        lines = [line for line in status if line.startswith(rows)]
    return lines, os.listdir("/proc/self/fd"), os.getcwd(), has_children()


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("service")
    add("user")
    add("calls", nargs="+", help="such as authenticate or chauthtok:FLAGS")
    add("--ids", type=int, nargs=3, help="the real, effective and saved user")
    add("--requester", help="PAM_RUSER")
    add("--awkward", action="store_true", help="be as bad a host as may be")
    return parser.parse_args()


def become_awkward():
    threading.Thread(target=threading.Event().wait, daemon=True).start()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    signal.signal(signal.SIGALRM, lambda *_: None)
    signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
    os.dup2(os.open("/etc/shadow", os.O_RDONLY), 100)
    os.environ["ENCLAVE_HOME"] = "/nowhere"
    os.close(0)
    os.close(1)


def main():
    options, output = parse_arguments(), os.dup(1)
    signals = []
    for number in (signal.SIGCHLD, signal.SIGPIPE):
        signal.signal(number, lambda number, _: signals.append(number))
    if options.awkward:
        become_awkward()
    if options.ids:
        os.setgroups([])
        os.setresgid(*[100] * 3)
        os.setresuid(*options.ids)

    pam, conversation = c_void_p(), Conversation(converse)
    names = options.service.encode(), options.user.encode()
    assert libpam.pam_start(*names, byref(conversation), byref(pam)) == 0
    libpam.pam_set_item(pam, PAM_FAIL_DELAY, skip_delay)
    if options.requester:
        libpam.pam_set_item(pam, PAM_RUSER, options.requester.encode())
    before, results = state(), []
    for call in options.calls:
        name, _, flags = call.partition(":")
        results.append(getattr(libpam, f"pam_{name}")(pam, int(flags or 0)))
    libpam.pam_end(pam, results[-1])
    signal.setitimer(signal.ITIMER_REAL, 0)

    assert state() == before, (before, state())
    assert not signals, signals
    os.write(output, json.dumps({"results": results, "told": told}).encode())


main()
