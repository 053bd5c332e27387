"""Proxy addresses, and the hosts that are reached without a proxy."""

import ipaddress
import re
from base64 import b64encode
from collections.abc import Iterable, Mapping
from dataclasses import field
from urllib.parse import quote, unquote, urlsplit

from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.network.errors import Cause, NetworkError

PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy")
# With socks5h the proxy resolves the host's name. A machine behind a proxy often cannot do that itself.
_SCHEMES = {"http": "http", "https": "https", "socks": "socks5h", "socks5": "socks5h", "socks5h": "socks5h"}
_DEFAULT_PORTS = {"http": 80, "https": 443, "socks5h": 1080}
# Few programs read address ranges in no_proxy, so the usual addresses are listed too.
_LOOPBACK = ("localhost", ".localhost", "127.0.0.1", "::1", "127.0.0.0/8")
_EXAMPLES = "Write it like http://HOST:3128, http://USER:PASSWORD@HOST:3128 or socks5://HOST:1080."


@immutable(kw_only=True)
class Proxy:
    """A proxy server. `variable` is the one that names it."""

    variable: str
    scheme: str
    host: str
    port: int
    user: str
    password: str = field(repr=False)

    def __str__(self) -> str:
        return f"the proxy {host_and_port(self.host, self.port)} (from {self.variable})"

    @property
    def is_socks(self) -> bool:
        return self.scheme == "socks5h"

    @property
    def url(self) -> str:
        """The address without the login."""
        return f"{self.scheme}://{host_and_port(self.host, self.port)}"

    @property
    def url_with_login(self) -> str:
        if not self.user:
            return self.url
        return self.url.replace("://", f"://{quote(self.user, safe='')}:{quote(self.password, safe='')}@")

    @property
    def headers(self) -> dict[str, str]:
        """The header that logs in to an HTTP proxy, if there is a login."""
        if not self.user:
            return {}
        return {"Proxy-Authorization": f"Basic {b64encode(f'{self.user}:{self.password}'.encode()).decode()}"}


def host_and_port(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def parse_proxy(variable: str, value: str) -> Proxy:
    """Reads a proxy variable's value. An error never quotes the value, since it may hold a password."""
    prefix = re.match(r"([A-Za-z][A-Za-z0-9+.-]*)://", value)
    scheme = prefix[1].lower() if prefix else "http"
    if scheme not in _SCHEMES:
        problem = f"{variable} names a proxy of the kind {scheme}://, and only http, https and socks5 are supported"
        raise NetworkError(Cause.SETTINGS, problem, fix=_EXAMPLES)
    # The login is split off first, so that a password may hold characters such as / and # unescaped.
    login, _, address = value[prefix.end() if prefix else 0 :].rpartition("@")
    user, _, password = login.partition(":")
    try:
        url = urlsplit(f"//{address}")
        host, port = url.hostname or "", url.port or _DEFAULT_PORTS[_SCHEMES[scheme]]
    except ValueError:
        host, port = "", 0
    if not re.fullmatch(r"([\w-]{1,63}\.?)++|[0-9a-f:.]*:[0-9a-f:.]*", host) or url.path.strip("/"):
        raise NetworkError(Cause.SETTINGS, f"{variable} is not the address of a proxy", fix=_EXAMPLES)
    return Proxy(
        variable=variable, scheme=_SCHEMES[scheme], host=host, port=port, user=unquote(user), password=unquote(password)
    )


def no_proxy_entries(variables: Mapping[str, str]) -> list[str]:
    """Returns the entries of no_proxy and NO_PROXY together."""
    return f"{variables.get('no_proxy', '')} {variables.get('NO_PROXY', '')}".replace(",", " ").split()


def goes_direct(host: str, port: int, entries: Iterable[str]) -> bool:
    """Whether a host is this machine, or is listed among the entries of no_proxy."""
    host = host.lower().rstrip(".")
    # Servers print 0.0.0.0 as their address, and a connection to it reaches this machine.
    this_machine = (*_LOOPBACK, "::ffff:127.0.0.0/104", "0.0.0.0", "::")
    return any(_matches(entry.lower(), host, port) for entry in (*this_machine, *entries))


def _matches(entry: str, host: str, port: int) -> bool:
    if with_port := re.fullmatch(r"(\[.*\]|[^:]*):([0-9]{1,5})", entry):
        if int(with_port[2]) != port:
            return False
        entry = with_port[1]
    if entry == "*":
        return True
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        domain = entry.removeprefix("*").strip(".")
        return host == domain or host.endswith(f".{domain}")
    try:
        return address in ipaddress.ip_network(entry.strip("[]"), strict=False)
    except ValueError:
        return False


def with_loopback_direct(variables: Mapping[str, str]) -> dict[str, str]:
    """Returns a program's variables, changed so that it calls the gateway and its tool servers without a proxy."""
    if not any(variables.get(name) or variables.get(name.upper()) for name in PROXY_VARIABLES):
        return dict(variables)
    entries = no_proxy_entries(variables)
    # Most programs understand * only when it stands alone.
    value = "*" if "*" in entries else ",".join(dict.fromkeys([*entries, *_LOOPBACK]))
    return {**variables, "no_proxy": value, "NO_PROXY": value}
