"""Saves a provider's address and API key from the agent form."""

import ipaddress
import os
import re
from collections.abc import Collection
from dataclasses import field, replace
from urllib.parse import urlsplit

import tomlkit

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.names import check_name, name_from
from rubylab_tui.core.domain.provider import Dialect, Provider, is_web_address
from rubylab_tui.core.workspace.consent.asking import is_asking, remember, require_consent, with_destinations
from rubylab_tui.core.workspace.consent.destinations import Destinations
from rubylab_tui.core.workspace.consent.uses import Use
from rubylab_tui.core.workspace.keys import check_key, save_key, variables, with_key
from rubylab_tui.core.workspace.root import SETTINGS_FILE, Workspace
from rubylab_tui.core.workspace.settings import BUILT_IN, Settings, parse_settings


def is_on_this_machine(address: str) -> bool:
    """Whether an address is that of a local server, which seldom needs an API key."""
    host = urlsplit(address).hostname if is_web_address(address) else None
    return re.fullmatch(r"localhost|::1|0\.0\.0\.0|127(\.\d+){3}", host or "") is not None


def _is_self_hosted(address: str) -> bool:
    """Whether an address is on this machine or on a private network."""
    host = (urlsplit(address).hostname or "") if is_web_address(address) else ""
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return host in ("localhost", "host.docker.internal") or host.endswith((".localhost", ".local"))


def gets_one_call_at_a_time(saved: Provider | None, address: str) -> bool:
    """Whether saving a provider at this address writes `concurrency = 1` for it. `saved` is None for a new one.

    A self-hosted server often answers one call at a time, and the time in its queue would count as the agent's.
    """
    if saved is None:
        return _is_self_hosted(address)
    # A built-in name or a dialect already says what kind of server it is.
    is_known = saved.concurrency or saved.name in BUILT_IN or saved.dialect is not Dialect.OTHER
    return not is_known and address.rstrip("/") != saved.address and _is_self_hosted(address)


def is_usual_hosted_address(provider: str, address: str) -> bool:
    """Whether the provider is a built-in one that needs an API key, at its own address."""
    built_in = BUILT_IN.get(provider)
    return bool(built_in and built_in.api_key_env and built_in.address == address.rstrip("/"))


def name_for_server(address: str, taken: Collection[str]) -> str:
    """Returns an unused name for a new provider: its host's name, or "local" for a server on this machine."""
    stem = "local"
    if is_web_address(address) and not is_on_this_machine(address):
        stem = name_from(urlsplit(address).hostname or "")[:60]
    names = (stem, *(f"{stem}-{number}" for number in range(2, len(taken) + 2)))
    return next(name for name in names if name not in taken)


@immutable
class ProviderDraft:
    """A provider as typed in the agent form. An empty `key` keeps the saved API key, unless the address is new."""

    workspace: Workspace
    name: str
    address: str
    key: str = field(repr=False)

    def _settings(self) -> tuple[str, str]:
        """Returns the text of rubylab.toml as it is now, and as this draft would leave it."""
        check_name(self.name, "a provider")
        check_key(self.key, "Key")
        seen = self.workspace.read(self.workspace.root / SETTINGS_FILE) or ""
        current = parse_settings(seen).providers.get(self.name)
        has_new_address = current is None or self.address.rstrip("/") != current.address
        if not has_new_address and current and (current.api_key_env or not self.key):
            return seen, seen
        if not self.address:
            raise RubyLabError("the provider needs an address", fix="Type one, such as http://127.0.0.1:8080/v1.")
        document = tomlkit.parse(seen)
        providers = document.setdefault("providers", tomlkit.table(is_super_table=True))
        table = providers.setdefault(self.name, tomlkit.table())
        if has_new_address:
            table["base_url"] = self.address
            # The old address's API key and headers may be secret, and must not be sent to the new address.
            for setting in ("api_key_env", "api_key_command", "headers"):
                table.pop(setting, None)
            if gets_one_call_at_a_time(current, self.address):
                table["concurrency"] = tomlkit.item(1).comment(
                    "Raise this if the server answers several calls at once."
                )
            elif current and _is_self_hosted(current.address) and not _is_self_hosted(self.address):
                table.pop("concurrency", None)
        if self.key:
            table.pop("api_key_command", None)
        if self.key and not is_usual_hosted_address(self.name, self.address):
            # NAME_API_KEY is avoided, because it may hold the API key for the provider's usual address.
            table["api_key_env"] = f"RUBYLAB_{re.sub('[^A-Z0-9]', '_', self.name.upper())}_KEY"
        return seen, tomlkit.dumps(document)

    def provider(self) -> Provider:
        """Returns the provider with its API key, for a call that is made before anything is saved.

        It may wait for the user's consent, so call it in a thread.
        """
        _, text = self._settings()
        provider = parse_settings(text).providers[self.name]
        typed_keys = []
        if self.key:
            provider = replace(provider, api_key_env=None, key=self.key)
            typed_keys = [("the API key in the form", provider.base_url)]
        require_consent(self.workspace, Use(providers=[provider], own_keys=typed_keys))
        return with_key(provider, variables(self.workspace), self.workspace)

    def save(self) -> None:
        """Writes the address to rubylab.toml and the API key to .env."""
        seen, text = self._settings()
        variable = parse_settings(text).providers[self.name].api_key_env
        # If the environment has this variable, its value and not the typed key will be sent the next time. The user
        # has agreed to that only if they typed the address too.
        is_typed = seen != text or (bool(self.key) and not os.getenv(variable or ""))
        self.workspace.write(self.workspace.root / SETTINGS_FILE, text, seen=seen)
        if self.key and variable:
            save_key(self.workspace, variable, self.key)
        if variable and is_typed and is_asking():
            self._remember_consent(parse_settings(text))

    def _remember_consent(self, settings: Settings) -> None:
        """Allows what the form showed, which is the API key and the address. Headers and proxies are not in it."""
        provider = replace(settings.providers[self.name], headers={})
        found = Destinations(self.workspace, settings).of_provider(provider)
        remember(with_destinations(self.workspace.root, (each for each in found if not each.is_proxy)))
