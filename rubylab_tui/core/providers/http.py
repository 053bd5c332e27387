"""Sends HTTP requests to one server, and turns network failures into `ProviderError`."""

import base64
import contextlib
from collections.abc import AsyncIterator, Mapping

import aiohttp
from yarl import URL

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.provider import shown_address
from rubylab_tui.core.network.errors import Cause, NetworkError
from rubylab_tui.core.network.for_aiohttp import RoutedSession
from rubylab_tui.core.network.routes import CONNECT_SECONDS
from rubylab_tui.core.network.settings import Network
from rubylab_tui.core.network.tunnels import open_streams
from rubylab_tui.core.providers.faults import ProviderError, Severity

MAX_REPLY_BYTES = 32 * 2**20
# Shorter than the idle timeout of most servers, so that we do not reuse a connection that the server is closing.
_IDLE_SECONDS = 4.0


@immutable
class Received:
    """A response that has been read whole."""

    status: int
    headers: Mapping[str, str]
    text: str


class Http:
    """A pool of connections to one server, through the workspace's proxy if it has one."""

    def __init__(self, address: str, fix: str, network: Network) -> None:
        """Raises `NetworkError` if a network setting is wrong. `fix` says what to do if the server is down."""
        self.url = URL(address)
        self.address = shown_address(address)
        self._fix = fix
        self._route = network.route_to(str(self.url))
        self._session: RoutedSession | None = None
        self._has_connected = False

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    def under(self, path: str) -> URL:
        """Returns the URL of a path below the server's address, keeping the address's query."""
        return self.url.with_path(f"{self.url.path.rstrip('/')}/{path}", keep_query=True)

    async def check_reachable(self, whose: str) -> None:
        """Connects without sending a request, so that a server or proxy that is down is found before a run starts."""
        try:
            _, writer = await open_streams(self._route, CONNECT_SECONDS)
        except OSError:
            raise RubyLabError(f"nothing answers at {self.address}, the address of {whose}", fix=self._fix) from None
        writer.close()
        self._has_connected = True

    @contextlib.asynccontextmanager
    async def stream(
        self, method: str, url: URL | str, headers: Mapping[str, str], content: bytes | None
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """Sends a request, and gives its response to be read in pieces."""
        self._session = self._session or RoutedSession(
            self._route,
            _IDLE_SECONDS,
            timeout=aiohttp.ClientTimeout(sock_connect=CONNECT_SECONDS),
            # A cookie that one trial was given must not be sent by the next.
            cookie_jar=aiohttp.DummyCookieJar(),
        )
        url = URL(url)
        if url.raw_user is not None:
            # aiohttp refuses a login in the URL beside an Authorization header, so the login replaces the header.
            login = base64.b64encode(f"{url.user}:{url.password or ''}".encode()).decode()
            others = {name: value for name, value in headers.items() if name.lower() != "authorization"}
            url, headers = url.with_user(None), others | {"Authorization": f"Basic {login}"}
        try:
            async with await self._session.request(method, url, headers=headers, data=content) as response:
                self._has_connected = True
                yield response
        except (aiohttp.ClientError, NetworkError) as error:
            raise self._network_fault(error) from None

    async def send(self, method: str, url: URL | str, headers: Mapping[str, str], content: bytes | None) -> Received:
        """Sends a request and reads its whole response, up to `MAX_REPLY_BYTES`."""
        received = bytearray()
        async with self.stream(method, url, headers, content) as response:
            while chunk := await response.content.readany():
                received += chunk
                if len(received) > MAX_REPLY_BYTES:
                    raise ProviderError(Severity.THIS_CASE, f"the reply is over {MAX_REPLY_BYTES >> 20} MB")
        try:
            text = received.decode(response.charset or "utf-8", "replace")
        except LookupError:
            raise ProviderError(
                Severity.THIS_CASE, f"the reply is in '{response.charset}', which is no encoding"
            ) from None
        return Received(response.status, response.headers, text)

    def _network_fault(self, error: aiohttp.ClientError | NetworkError) -> ProviderError:
        if isinstance(error, NetworkError):
            # A proxy that has worked may only be restarting. One that never has is set up wrongly.
            is_outage = self._has_connected and error.cause in (Cause.PROXY_DOWN, Cause.HOST_DOWN)
            return ProviderError(Severity.UNREACHABLE if is_outage else Severity.FATAL, error.problem, fix=error.fix)
        if isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
            return ProviderError(Severity.UNREACHABLE, f"nothing answers at {self.address}", fix=self._fix)
        through = f" on its way through {self._route.proxy}" if self._route.proxy else ""
        problem = f"the connection broke{through} ({self.address}: {type(error).__name__})"
        return ProviderError(Severity.TEMPORARY, problem, fix="Check that the server is up.")
