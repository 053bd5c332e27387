"""Runs the `rubylab` command in a fork of a process that has already imported it, which saves a second each time.

The command still has a process of its own, with its own arguments, folder, environment, pipes and exit status.
"""

import atexit
import functools
import gc
import importlib
import json
import os
import pkgutil
import runpy
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait

# Python, the product or a library reads these once, as it starts. A fork would not see a change in them.
_READ_AT_START = ("PYTHON", "LANG", "LC_", "LD_", "SSL_", "TZ", "NO_COLOR")
_FIRST_ENVIRONMENT = dict(os.environ)
_PACKAGES = ("rubylab_tui.cli", "rubylab_tui.core.lab", "rubylab_tui.core.reports", "rubylab_tui.core.providers")
_LIBRARIES = (
    "aiohttp.web",
    "alembic.command",
    "dotenv",
    "genai_prices.data",
    "jinja2",
    "jsonschema",
    "mcp",
    "regex",
    "rich.progress",
    "sqlalchemy.dialects.sqlite",
)


def can_fork(environment):
    """Says whether a fork would behave as a new interpreter with this environment does."""
    names = [name for name in {*environment, *_FIRST_ENVIRONMENT} if name.startswith(_READ_AT_START)]
    # On macOS, system libraries are not safe to use after a fork.
    return sys.platform == "linux" and all(environment.get(name) == _FIRST_ENVIRONMENT.get(name) for name in names)


def run_forked(arguments, cwd, env, timeout, wait_to_kill=None):
    """Runs the command with no input, and returns what `subprocess.run` would.

    `wait_to_kill` is given a function that says whether the command has ended. Once it returns, the command is killed.
    """
    ours, theirs = socket.socketpair()
    (stdout, stdout_end), (stderr, stderr_end) = os.pipe(), os.pipe()
    with theirs, os.fdopen(stdout_end, "w"), os.fdopen(stderr_end, "w"):
        socket.send_fds(_link_to_parent(), [b"!"], [theirs.fileno(), stdout_end, stderr_end])
    with ours, ours.makefile() as replies, os.fdopen(stdout) as out, os.fdopen(stderr) as err:
        ours.sendall(json.dumps([arguments, str(cwd), {name: str(env[name]) for name in env}]).encode() + b"\n")
        pid = int(replies.readline())
        with ThreadPoolExecutor() as pool:
            status, *texts = pool.submit(replies.readline), pool.submit(out.read), pool.submit(err.read)
            try:
                if wait_to_kill:
                    wait_to_kill(status.done)
                elif wait([status, *texts], timeout).not_done:
                    raise subprocess.TimeoutExpired(arguments, timeout)
            finally:
                if not status.done():
                    os.kill(pid, signal.SIGKILL)
    return subprocess.CompletedProcess(arguments, int(status.result()), *(text.result() for text in texts))


@functools.cache
def _link_to_parent():
    """Starts the process that commands are forked from. It ends when the returned socket closes."""
    ours, theirs = socket.socketpair()
    with theirs:
        # Its streams are of the same kinds as a command's, because a fork keeps Python's objects for them.
        process = subprocess.Popen(
            [sys.executable, "-P", __file__, str(theirs.fileno())],
            pass_fds=[theirs.fileno()],
            env=_FIRST_ENVIRONMENT,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
    assert ours.recv(1), process.communicate()[1].decode()
    atexit.register(process.wait)
    atexit.register(ours.close)
    return ours


def _import_the_product():
    for name in _PACKAGES:
        for module in pkgutil.walk_packages(importlib.import_module(name).__path__, f"{name}."):
            importlib.import_module(module.name)
    for name in _LIBRARIES:
        importlib.import_module(name)
    assert len(os.listdir("/proc/self/task")) == 1, "an import started a thread, so a fork is not safe"  # noqa: PTH208
    gc.freeze()


def _serve(link):
    """Forks for each request, and returns only in the process that is to run a command."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    link.send(b"!")
    while descriptors := socket.recv_fds(link, 1, 3)[1]:
        if not os.fork():
            link.close()
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            return _fork_command(*descriptors)
        for descriptor in descriptors:
            os.close(descriptor)
    os._exit(0)


def _fork_command(caller, stdout, stderr):
    """Returns in a child that is set up as the request says. The parent reports that child's id and exit status."""
    with socket.socket(fileno=caller) as connection, connection.makefile() as request:
        arguments, cwd, environment = json.loads(request.readline())
        for descriptor, standard in ((stdout, 1), (stderr, 2)):
            os.dup2(descriptor, standard)
            os.close(descriptor)
        if pid := os.fork():
            connection.sendall(b"%d\n" % pid)
            connection.sendall(b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
            os._exit(0)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv[1:] = arguments
    sys.path.insert(0, cwd)


if __name__ == "__main__":
    _import_the_product()
    _serve(socket.socket(fileno=int(sys.argv[1])))
    runpy.run_module("rubylab_tui", run_name="__main__", alter_sys=True)
