"""A real Dask scheduler and worker processes, with an explicit loopback address for everything that they open."""

import contextlib
import json
import os
import subprocess
import sys
import time

QUIET = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Cluster:
    def __init__(self, folder, tls=()):
        self.folder, self.tls, self.processes, self.workers = folder, list(tls), [], []
        self.variables = os.environ | {"XDG_CACHE_HOME": str(folder / "cache"), "TMPDIR": str(folder)}
        for name in [name for name in self.variables if name.lower().endswith("_proxy")]:
            del self.variables[name]

    def _start(self, role, *words, ready, **variables):
        log = self.folder / f"{role}-{len(self.processes)}.log"
        command = [sys.executable, "-m", f"distributed.cli.dask_{role}", *words, *QUIET, *self.tls]
        with log.open("w") as file:
            self.processes.append(
                subprocess.Popen(command, cwd=self.folder, env=self.variables | variables, stdout=file, stderr=file)
            )
        return self.processes[-1], log, ready

    def _await(self, process, log, ready):
        while ready not in log.read_text():
            assert process.poll() is None, log.read_text()
            time.sleep(0.05)
        return process

    def start(self):
        file = self.folder / "scheduler.json"
        protocol = ["--protocol", "tls" if self.tls else "tcp", "--port", "0", "--scheduler-file", str(file)]
        self.scheduler = self._await(*self._start("scheduler", *protocol, ready="Scheduler at"))
        while not file.exists() or not file.read_text().endswith("}"):
            time.sleep(0.05)
        self.address = json.loads(file.read_text())["address"]

    def add_workers(self, count, threads=4, **variables):
        words = [self.address, "--no-nanny", "--nthreads", str(threads), "--memory-limit", "0"]
        starting = [self._start("worker", *words, ready="Registered to", **variables) for _ in range(count)]
        self.workers += [self._await(*each) for each in starting]


@contextlib.contextmanager
def running_cluster(folder, workers=2, threads=4, tls=(), **variables):
    folder.mkdir(exist_ok=True)
    cluster = Cluster(folder, tls)
    try:
        cluster.start()
        cluster.add_workers(workers, threads, **variables)
        yield cluster
    finally:
        for process in cluster.processes:
            process.kill()
            process.wait()
