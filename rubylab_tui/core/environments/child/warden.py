"""Starts one program, reports how it ends, and kills all that it started once RubyLab hangs up or dies.

It runs for every program, so it imports only what is built into the interpreter.
"""

import _signal
import _socket
import _thread
import marshal
import os
import sys

_PR_SET_CHILD_SUBREAPER = 36


def adopt_orphans() -> None:
    """A process that leaves its parent and its session then still has this one above it."""
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def children() -> list[int]:
    found = []
    for name in os.listdir("/proc") if sys.platform == "linux" else ():
        try:
            with open(f"/proc/{name}/stat", "rb") as stat:
                if name.isdigit() and int(stat.read().rpartition(b")")[2].split()[1]) == os.getpid():
                    found.append(int(name))
        except (OSError, IndexError):
            continue
    return found


def kill_all(group: int) -> None:
    """Each round's orphans are the next round's children."""
    victims = [-group]
    while victims:
        for victim in victims:
            try:
                os.kill(victim, _signal.SIGKILL)
            except OSError:
                continue
        victims = children()


def main() -> None:
    control = _socket.socket(fileno=int(sys.argv[1]))
    os.set_inheritable(control.fileno(), False)
    control.setblocking(True)
    size = int.from_bytes(control.recv(8, _socket.MSG_WAITALL), "big")
    if not size:
        return
    order = marshal.loads(control.recv(size, _socket.MSG_WAITALL))
    adopt_orphans()
    streams = [(os.POSIX_SPAWN_DUP2, descriptor, number) for number, descriptor in enumerate(order["streams"])]
    for descriptor in order["streams"]:
        os.set_inheritable(descriptor, False)
    try:
        os.chdir(order["folder"])
        # posix_spawnp looks in this process's own PATH.
        os.environ["PATH"] = order["variables"].get("PATH", os.defpath)
        usual_signals = (_signal.SIGPIPE, _signal.SIGXFSZ)
        words, variables = order["words"], order["variables"]
        program = os.posix_spawnp(
            words[0], words, variables, file_actions=streams, setsid=True, setsigdef=usual_signals
        )
    except (OSError, ValueError) as error:
        control.sendall(f"failed {getattr(error, 'strerror', error)}\n".encode())
        return
    for descriptor in {*order["streams"], *order["passed"]}:
        os.close(descriptor)
    control.sendall(f"started {program}\n".encode())
    alone = _thread.allocate_lock()
    alone.acquire()

    def reap() -> None:
        try:
            while True:
                process, status = os.wait()
                if process == program:
                    report(control, os.waitstatus_to_exitcode(status))
        except ChildProcessError:
            alone.release()

    _thread.start_new_thread(reap, ())
    try:
        control.recv(1)
    finally:
        if alone.locked() or sys.platform != "linux":
            kill_all(program)
        os._exit(0)


def report(control: _socket.socket, status: int) -> None:
    try:
        control.sendall(f"exited {status}\n".encode())
    except OSError:
        return


if __name__ == "__main__":
    main()
