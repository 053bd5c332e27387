"""HTTP to one server, with its faults sorted by what to do about them."""

import asyncio
import contextlib
import urllib.request
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass
from http.cookiejar import CookieJar, DefaultCookiePolicy

import aiohttp
import httpx
from httpx_aiohttp import AiohttpTransport

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.provider import shown_address
from rubylab_tui.core.providers.faults import ProviderError, Severity

MAX_REPLY_BYTES = 32 * 2**20
_CONNECT_SECONDS = 10.0


@dataclass(frozen=True, slots=True)
class Received:
    status: int
    headers: Mapping[str, str]
    text: str


class Http:
    def __init__(self, address: str, mend: str) -> None:
        """`mend` says what to do when nothing answers there."""
        self.url = httpx.URL(address)
        self.address = shown_address(address)
        self._mend = mend
        self._proxy = _proxy_for(self.url)
        transport = AiohttpTransport(
            verify=self.url.scheme == "https" or self._proxy is not None,
            limits=httpx.Limits(max_connections=None),
            proxy=self._proxy,
        )
        # A cookie that one trial was given must not be sent by the next.
        no_cookies = CookieJar(DefaultCookiePolicy(allowed_domains=()))
        self._client = httpx.AsyncClient(
            transport=transport, timeout=httpx.Timeout(None, connect=_CONNECT_SECONDS), cookies=no_cookies
        )

    async def close(self) -> None:
        await self._client.aclose()

    def under(self, path: str) -> httpx.URL:
        return self.url.copy_with(path=f"{self.url.path.rstrip('/')}/{path}")

    async def check_reachable(self, whose: str) -> None:
        """Opens a socket and sends nothing, so that a server that is down costs no run."""
        url = self._proxy.url if self._proxy else self.url
        try:
            async with asyncio.timeout(_CONNECT_SECONDS):
                _, writer = await asyncio.open_connection(url.host, url.port or (443 if url.scheme == "https" else 80))
        except OSError:
            through = f" through the proxy {url.host}" if self._proxy else ""
            raise RubyLabError(
                f"nothing answers at {self.address}{through}, the address of {whose}", fix=self._mend
            ) from None
        writer.close()

    @contextlib.asynccontextmanager
    async def stream(
        self, method: str, url: httpx.URL | str, headers: Mapping[str, str], content: bytes | None
    ) -> AsyncIterator[httpx.Response]:
        try:
            async with self._client.stream(method, url, headers=headers, content=content) as response:
                yield response
        except (httpx.HTTPError, aiohttp.ClientError) as error:
            raise self._network_fault(error) from None

    async def send(
        self, method: str, url: httpx.URL | str, headers: Mapping[str, str], content: bytes | None
    ) -> Received:
        received = bytearray()
        async with self.stream(method, url, headers, content) as response:
            async for chunk in response.aiter_bytes():
                received += chunk
                if len(received) > MAX_REPLY_BYTES:
                    raise ProviderError(Severity.THIS_CASE, f"the reply is over {MAX_REPLY_BYTES >> 20} MB")
        return Received(
            response.status_code, response.headers, received.decode(response.encoding or "utf-8", "replace")
        )

    def _network_fault(self, error: Exception) -> ProviderError:
        # The transport calls a dropped connection a ConnectError too; its cause tells them apart.
        cause = error.__cause__
        if isinstance(cause, aiohttp.ClientSSLError):
            fix = "Check the address. For a private certificate authority, set SSL_CERT_FILE."
            return ProviderError(Severity.FATAL, f"TLS failed: {cause}", fix=fix)
        if isinstance(cause, aiohttp.ClientConnectorError) or isinstance(error, httpx.ConnectTimeout):
            return ProviderError(Severity.UNREACHABLE, f"nothing answers at {self.address}", fix=self._mend)
        return ProviderError(Severity.PASSING, f"the connection broke ({type(cause or error).__name__})")


def _proxy_for(url: httpx.URL) -> httpx.Proxy | None:
    """httpx reads the proxy variables only for its own transport."""
    if url.host in ("localhost", "127.0.0.1", "::1") or urllib.request.proxy_bypass(url.netloc.decode()):
        return None
    address = urllib.request.getproxies().get(url.scheme)
    return httpx.Proxy(address if "://" in address else f"http://{address}") if address else None
