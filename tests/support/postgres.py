"""A real PostgreSQL server on loopback, which asks for passwords."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import psycopg
import pytest

PASSWORD = "admin-pass-123"


@contextlib.contextmanager
def running_postgres():
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")), *filter(None, [shutil.which("initdb")])]
    if not found:
        pytest.skip("PostgreSQL's server is not installed")
    programs = Path(found[-1]).parent
    # It refuses to run as root.
    options = {"user": "nobody" if os.getuid() == 0 else None, "cwd": "/", "stdout": subprocess.DEVNULL}
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        Path(folder).chmod(0o777)
        Path(folder, "password").write_text(PASSWORD)
        start = [
            "-D",
            f"{folder}/data",
            "-U",
            "admin",
            "-A",
            "scram-sha-256",
            f"--pwfile={folder}/password",
            "-N",
            "-E",
            "UTF8",
            "--locale=C",
        ]
        subprocess.run([programs / "initdb", *start], check=True, **options)
        with socket.create_server(("127.0.0.1", 0)) as spare:
            port = spare.getsockname()[1]
        serve = ["-D", f"{folder}/data", "-h", "127.0.0.1", "-p", str(port), "-k", "", "-F"]
        process = subprocess.Popen([programs / "postgres", *serve], stderr=subprocess.DEVNULL, **options)
        try:
            yield Postgres(f"postgresql://admin:{PASSWORD}@127.0.0.1:{port}", process)
        finally:
            process.send_signal(signal.SIGQUIT)
            process.wait()


class Postgres:
    def __init__(self, address, process):
        self.address, self._made = address, 0
        while True:
            try:
                self.ask("SELECT 1")
                break
            except psycopg.OperationalError:
                assert process.poll() is None
                time.sleep(0.05)

    def ask(self, sql, database="postgres"):
        with psycopg.connect(f"{self.address}/{database}", autocommit=True) as connection:
            cursor = connection.execute(sql)
            return cursor.fetchall() if cursor.description else None

    def database(self, sql):
        """The URL of a new one that these statements have filled."""
        self._made += 1
        self.ask(f"CREATE DATABASE shop{self._made}")
        self.ask(sql, f"shop{self._made}")
        return f"{self.address}/shop{self._made}"
