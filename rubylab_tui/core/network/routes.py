"""The route to one server, direct or through a proxy, and the error messages for when it fails."""

import re
import ssl

from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.network.errors import Cause, NetworkError, causes_of
from rubylab_tui.core.network.proxies import Proxy, host_and_port

CONNECT_SECONDS = 10.0
PROXY_LOGIN_REQUIRED = 407
# The HTTP libraries keep a proxy's answer only in their errors' text. These match each library's wording.
_HTTP_STATUS = re.compile(r"(?:^|Tunnel connection failed: )([3-5][0-9][0-9])\b")
_SOCKS_LOGIN = re.compile("authentication|username", re.IGNORECASE)
_SOCKS_REFUSAL = re.compile("not allowed|not supported", re.IGNORECASE)
_SOCKS_FAILURE = re.compile("general socks server failure|unreachable|connection refused|ttl expired", re.IGNORECASE)


@immutable(kw_only=True)
class Route:
    """How to reach a server. `tls` is None when neither the server nor the proxy uses TLS."""

    scheme: str
    host: str
    port: int
    proxy: Proxy | None
    tls: ssl.SSLContext | None

    @property
    def forwarding_proxy(self) -> Proxy | None:
        """The proxy, if it takes whole requests. HTTPS and SOCKS go through a tunnel instead."""
        return self.proxy if self.proxy and self.scheme == "http" and not self.proxy.is_socks else None

    def check_status(self, status: int) -> None:
        """Raises `NetworkError` if a reply is the proxy's demand for a login, rather than the server's."""
        if status == PROXY_LOGIN_REQUIRED and self.forwarding_proxy:
            raise self._login_error()

    def explain(self, error: BaseException) -> NetworkError | None:
        """Explains a failure to connect. Returns None if neither TLS nor a proxy is involved."""
        causes = list(causes_of(error))
        # The innermost SSL error is OpenSSL's. aiohttp's wrappers are of the same class, but lack its details.
        for cause in reversed(causes):
            if isinstance(cause, ssl.SSLError) and not isinstance(cause, ssl.SSLEOFError | ssl.SSLWantReadError):
                return self._tls_error(cause)
        return self._proxy_error(self.proxy, causes) if self.proxy else None

    def _tls_error(self, error: ssl.SSLError) -> NetworkError:
        problem = f"TLS failed with {host_and_port(self.host, self.port)}"
        if self.proxy:
            problem += f" through {self.proxy}"
        if isinstance(error, ssl.SSLCertVerificationError):
            fix = "Check the address. For a private certificate authority, add SSL_CERT_FILE=PATH to .env."
            return NetworkError(Cause.TLS, f"{problem}: {error.verify_message}", fix=fix)
        fix = "Check the address. If the server does not use TLS, it starts with http://."
        return NetworkError(Cause.TLS, f"{problem}: {error.reason or error}", fix=fix)

    def _proxy_error(self, proxy: Proxy, causes: list[BaseException]) -> NetworkError:
        # An error with an errno comes from the operating system, so the proxy itself has said nothing.
        if not any(isinstance(cause, OSError) and cause.errno for cause in causes):
            for said in map(str, reversed(causes)):
                if answer := self._socks_answer(said) if proxy.is_socks else self._http_answer(said):
                    return answer
        fix = f"Check that it is running and is a proxy of that kind, or fix {proxy.variable}."
        problem = f"{proxy} does not answer a request for {host_and_port(self.host, self.port)}"
        return NetworkError(Cause.PROXY_DOWN, problem, fix=fix)

    def _http_answer(self, said: str) -> NetworkError | None:
        if not (found := _HTTP_STATUS.search(said)):
            return None
        status = int(found[1])
        if status == PROXY_LOGIN_REQUIRED:
            return self._login_error()
        is_retryable = status in (408, 429) or (status >= 500 and status != 501)
        return self._host_error(Cause.HOST_DOWN if is_retryable else Cause.HOST_REFUSED, f"HTTP {status}")

    def _socks_answer(self, said: str) -> NetworkError | None:
        if _SOCKS_LOGIN.search(said):
            return self._login_error()
        if found := _SOCKS_REFUSAL.search(said):
            return self._host_error(Cause.HOST_REFUSED, found[0].lower())
        if found := _SOCKS_FAILURE.search(said):
            return self._host_error(Cause.HOST_DOWN, found[0].lower())
        return None

    def _login_error(self) -> NetworkError:
        assert self.proxy is not None
        problem = f"{self.proxy} {'refused the login' if self.proxy.user else 'asks for a login'}"
        if not self.proxy.is_socks:
            problem += f" (HTTP {PROXY_LOGIN_REQUIRED})"
        example = self.proxy.url.replace("://", "://USER:PASSWORD@")
        return NetworkError(Cause.SETTINGS, problem, fix=f"Set {self.proxy.variable}={example}.")

    def _host_error(self, cause: Cause, answer: str) -> NetworkError:
        verb = "refused to connect to" if cause is Cause.HOST_REFUSED else "could not reach"
        fix = f"Check the address. To reach it without the proxy, add {self.host} to NO_PROXY."
        return NetworkError(cause, f"{self.proxy} {verb} {host_and_port(self.host, self.port)} ({answer})", fix=fix)
