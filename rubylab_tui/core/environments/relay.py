"""A sandbox's only way out. Its listening sockets are inside, and are served from here."""

import asyncio
import contextlib
import fnmatch
import functools
import socket
import urllib.request
from base64 import b64encode
from collections.abc import Callable, Sequence
from urllib.parse import unquote, urlsplit

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_CONNECT_SECONDS = 30
_FIRST_OPEN_PORT = 1024
Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


def _host_and_port(text: str) -> tuple[str, int | None]:
    url = urlsplit(f"//{text}")
    host = (url.hostname or "").rstrip(".")
    return "localhost" if host in _LOOPBACK else host, url.port


def loopback_ports(allowed: Sequence[str]) -> tuple[int, ...]:
    """These are opened inside too, for clients that use no proxy."""
    pairs = map(_host_and_port, allowed)
    return tuple({port for host, port in pairs if host == "localhost" and port and port >= _FIRST_OPEN_PORT})


class Relay:
    def __init__(self, allowed: Sequence[str], on_blocked: Callable[[str], str]) -> None:
        """`on_blocked` is given HOST:PORT, and returns what to tell the client."""
        self._allowed = list(map(_host_and_port, allowed))
        self._on_blocked = on_blocked
        self._servers: list[asyncio.Server] = []
        self._carrying: set[asyncio.Task[object]] = set()

    async def serve(self, listeners: Sequence[socket.socket]) -> None:
        """The last is the proxy. Each other one leads to the same port of the host's loopback."""
        for listener in listeners:
            port = None if listener is listeners[-1] else listener.getsockname()[1]
            self._servers.append(await asyncio.start_server(functools.partial(self._accept, port), sock=listener))

    async def close(self) -> None:
        for server in self._servers:
            server.close()
        for task in self._carrying:
            task.cancel()
        await asyncio.gather(*self._carrying, return_exceptions=True)

    def _accept(self, port: int | None, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        task = asyncio.create_task(self._carry(port, (reader, writer)))
        self._carrying.add(task)
        task.add_done_callback(self._carrying.discard)

    async def _carry(self, port: int | None, inside: Streams) -> None:
        failures = (OSError, EOFError, ValueError, asyncio.LimitOverrunError)
        with contextlib.closing(inside[1]), contextlib.suppress(*failures):
            if outside := await self._outside(port, inside):
                with contextlib.closing(outside[1]):
                    await asyncio.gather(_pour(inside[0], outside[1]), _pour(outside[0], inside[1]))

    async def _outside(self, port: int | None, inside: Streams) -> Streams | None:
        return await asyncio.open_connection("127.0.0.1", port) if port else await self._proxy(*inside)

    async def _proxy(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> Streams | None:
        first, *headers = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1").split("\r\n")[:-2]
        method, target, version = first.split(" ")
        is_tunnel = method == "CONNECT"
        url = urlsplit(f"https://{target}" if is_tunnel else target)
        host, port = url.hostname or "", url.port or (443 if url.scheme == "https" else 80)
        name = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        wanted = _host_and_port(name)[0]
        if not any(fnmatch.fnmatchcase(wanted, pattern) and only in (None, port) for pattern, only in self._allowed):
            writer.write(_reply("403 Forbidden", self._on_blocked(name)))
            return None
        headers = [line for line in headers if not line.lower().startswith(("proxy-", "connection:"))]
        onward = (
            None
            if wanted == "localhost" or urllib.request.proxy_bypass(host)
            else urllib.request.getproxies().get(url.scheme)
        )
        via = urlsplit(onward if "://" in onward else f"//{onward}") if onward else None
        try:
            async with asyncio.timeout(_CONNECT_SECONDS):
                outside = await asyncio.open_connection(*((via.hostname, via.port or 80) if via else (host, port)))
        except OSError as error:
            writer.write(_reply("502 Bad Gateway", f"Nothing answers at {name}: {error}"))
            return None
        if via and via.username:
            login = b64encode(unquote(f"{via.username}:{via.password or ''}").encode()).decode()
            headers.append(f"Proxy-Authorization: Basic {login}")
        if is_tunnel and not via:
            writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
            return outside
        path = target if via else (url.path or "/") + f"?{url.query}" * bool(url.query)
        # The next request on this connection might be for another host, so there is none.
        lines = [f"{method} {path} {version}", *headers, *["Connection: close"] * (not is_tunnel), "", ""]
        outside[1].write("\r\n".join(lines).encode("latin-1"))
        return outside


def _reply(status: str, text: str) -> bytes:
    body = f"{text}\n".encode()
    return f"HTTP/1.1 {status}\r\nContent-Length: {len(body)}\r\nConnection: close\r\n\r\n".encode() + body


class Bridge(Relay):
    """Leads a loopback port, which a sandbox can be given, to a PostgreSQL server wherever that is."""

    def __init__(self, host: str, port: int) -> None:
        super().__init__((), str)
        self._host, self._port = host, port

    async def open(self) -> int:
        await self.serve([listener := socket.create_server(("127.0.0.1", 0))])
        return int(listener.getsockname()[1])

    async def _outside(self, port: int | None, inside: Streams) -> Streams:
        if self._host.startswith("/"):
            return await asyncio.open_unix_connection(f"{self._host}/.s.PGSQL.{self._port}")
        return await asyncio.open_connection(self._host, self._port)


async def _pour(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        while chunk := await reader.read(2**16):
            writer.write(chunk)
            await writer.drain()
        writer.write_eof()
    except OSError:
        writer.close()
