"""HTTP to one provider: one call, with its pace, retries and trace."""

import asyncio
import math
import random
import urllib.request
from collections.abc import Callable
from typing import TypeVar

import aiohttp
import httpx
from httpx_aiohttp import AiohttpTransport
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type

from rubylab_tui.core.domain.attempt import Channel, EventKind
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.provider import Call, Provider
from rubylab_tui.core.domain.secrets import HIDDEN
from rubylab_tui.core.domain.values import Json, parse_json, to_json
from rubylab_tui.core.providers.faults import ProviderError, Severity, classify
from rubylab_tui.core.providers.pacing import Pacer

T = TypeVar("T")
MAX_REPLY_BYTES = 32 * 2**20
_CONNECT_SECONDS = 10.0
_TRIES = {Severity.PASSING: 5, Severity.UNREACHABLE: 5, Severity.THROTTLED: 10}
_CHECK_ADDRESS = "Start the server, or mend the provider's base_url in rubylab.toml."


class Connection:
    def __init__(self, provider: Provider, pacer: Pacer) -> None:
        self.provider = provider
        self._pacer = pacer
        self._base = httpx.URL(provider.base_url)
        self._proxy = _proxy_for(self._base)
        transport = AiohttpTransport(
            verify=self._base.scheme == "https" or self._proxy is not None,
            limits=httpx.Limits(max_connections=None),
            proxy=self._proxy,
        )
        self._client = httpx.AsyncClient(
            transport=transport,
            timeout=httpx.Timeout(None, connect=_CONNECT_SECONDS),
            headers={"Content-Type": "application/json"}
            | ({"Authorization": f"Bearer {provider.key}"} if provider.key else {}),
        )
        self._urls: dict[str, httpx.URL] = {}

    async def close(self) -> None:
        await self._client.aclose()

    async def check_reachable(self) -> None:
        """Opens a socket and sends nothing, so that a server that is down costs no run."""
        url = self._proxy.url if self._proxy else self._base
        try:
            async with asyncio.timeout(_CONNECT_SECONDS):
                _, writer = await asyncio.open_connection(url.host, url.port or (443 if url.scheme == "https" else 80))
        except OSError:
            through = f" through the proxy {url.host}" if self._proxy else ""
            problem = f"nothing answers at {self.provider.address}{through}, the address of '{self.provider.name}'"
            raise RubyLabError(problem, fix=_CHECK_ADDRESS) from None
        writer.close()

    async def list_models(self) -> list[str]:
        await self.check_reachable()
        try:
            async with asyncio.timeout(20):
                status, headers, body = await self._send("GET", "models", None)
            if status != 200:
                raise classify(status, headers, body)
            return sorted(str(model["id"]) for model in body["data"])
        except ProviderError as error:
            problem, fix = str(error), error.fix
        except (TimeoutError, TypeError, KeyError):
            problem, fix = "no list came back", "Type the model's name instead."
        raise RubyLabError(f"'{self.provider.name}' did not list its models: {problem}", fix=fix)

    async def post(self, path: str, body: Json, read: Callable[[Json], T], channel: Channel, model: str) -> T:
        """What `read` makes of the reply. Faults that pass are retried, off the trial's clock."""

        def note_retry(state: RetryCallState) -> None:
            channel.trace(EventKind.RETRY, f"Retry in {state.upcoming_sleep:.1f} s", str(_fault(state)))

        async def back_off(seconds: float) -> None:
            with channel.off_clock():
                await asyncio.sleep(seconds)

        retrying = AsyncRetrying(
            retry=retry_if_exception_type(ProviderError),
            stop=lambda state: state.attempt_number >= _TRIES.get(_fault(state).severity, 1),
            wait=_delay,
            before_sleep=note_retry,
            sleep=back_off,
            reraise=True,
        )
        channel.trace(EventKind.REQUEST, f"POST {self.provider.address}/{path}", body)
        content = to_json(body).encode()

        async def call() -> T:
            if self._pacer.calls_per_second < math.inf:
                with channel.off_clock():
                    await self._pacer.turn()
            sent_at = self._pacer.sent()
            try:
                status, headers, reply = await self._send("POST", path, content)
            except asyncio.CancelledError:
                channel.spend(Call(model=model, abandoned=True))
                raise
            channel.trace(EventKind.REPLY, f"HTTP {status}", reply)
            try:
                if status != 200:
                    raise classify(status, headers, reply)
                answer = read(reply)
            except ProviderError as error:
                if error.severity is Severity.THROTTLED:
                    self._pacer.answered(sent_at, refused=True)
                raise
            self._pacer.answered(sent_at, refused=False)
            return answer

        return await retrying(call)

    async def _send(self, method: str, path: str, content: bytes | None) -> tuple[int, httpx.Headers, Json]:
        if path not in self._urls:
            self._urls[path] = self._base.copy_with(path=f"{self._base.path.rstrip('/')}/{path}")
        received = bytearray()
        try:
            async with self._client.stream(method, self._urls[path], content=content) as response:
                async for chunk in response.aiter_bytes():
                    received += chunk
                    if len(received) > MAX_REPLY_BYTES:
                        raise ProviderError(Severity.THIS_CASE, f"the reply is over {MAX_REPLY_BYTES >> 20} MB")
        except (httpx.HTTPError, aiohttp.ClientError) as error:
            raise self._network_fault(error) from None
        text = received.decode("utf-8", "replace")
        if response.status_code != 200 and self.provider.key:
            text = text.replace(self.provider.key, HIDDEN)
        try:
            return response.status_code, response.headers, parse_json(text)
        except ValueError:
            return response.status_code, response.headers, text

    def _network_fault(self, error: Exception) -> ProviderError:
        # The transport calls a dropped connection a ConnectError too; its cause tells them apart.
        cause = error.__cause__
        if isinstance(cause, aiohttp.ClientSSLError):
            fix = "Check the base_url. For a private certificate authority, set SSL_CERT_FILE."
            return ProviderError(Severity.FATAL, f"TLS failed: {cause}", fix=fix)
        if isinstance(cause, aiohttp.ClientConnectorError) or isinstance(error, httpx.ConnectTimeout):
            problem = f"nothing answers at {self.provider.address}"
            return ProviderError(Severity.UNREACHABLE, problem, fix=_CHECK_ADDRESS)
        return ProviderError(Severity.PASSING, f"the connection broke ({type(cause or error).__name__})")


def _proxy_for(url: httpx.URL) -> httpx.Proxy | None:
    """httpx reads the proxy variables only for its own transport."""
    if url.host in ("localhost", "127.0.0.1", "::1") or urllib.request.proxy_bypass(url.netloc.decode()):
        return None
    address = urllib.request.getproxies().get(url.scheme)
    return httpx.Proxy(address if "://" in address else f"http://{address}") if address else None


def _fault(state: RetryCallState) -> ProviderError:
    error = state.outcome.exception() if state.outcome else None
    assert isinstance(error, ProviderError)
    return error


def _delay(state: RetryCallState) -> float:
    asked = _fault(state).wait
    if asked is not None:
        return asked * random.uniform(1, 1.1)
    longest = 30.0 if _fault(state).severity is Severity.THROTTLED else 8.0
    return min(longest, 0.5 * 2.0 ** (state.attempt_number - 1)) * random.uniform(0.75, 1)
