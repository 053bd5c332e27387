"""Gathers a config's providers, in one form and without their secrets."""

import re
import shlex
from dataclasses import field
from pathlib import Path
from urllib.parse import urlsplit

from rubylab_tui.core.converting.config_files import DATA_FILES, ConfigFiles, as_list, as_table, is_code
from rubylab_tui.core.converting.left_out import LeftOut, NotConvertibleError
from rubylab_tui.core.converting.runtime.user_code import CODE_FILES, FILE, split_reference
from rubylab_tui.core.converting.secrets import ConfigSecrets
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.js_values import js_string
from rubylab_tui.core.domain.values import Json

_HTTP_SETTINGS = ("url", "method", "headers", "queryParams", "body", "transformRequest", "transformResponse")
_HTTP_WITHOUT_EQUIVALENT = ("request", "auth", "signatureAuth", "tls", "session", "sessionParser", "multipart")


@immutable(kw_only=True)
class Provider:
    """One provider. Its secrets are written as `${NAME}`."""

    id: str
    """`http`, `echo`, `exec:COMMAND`, `file://SCRIPT`, or the id of a model."""
    name: str
    """A short name for its agents."""
    labels: tuple[str, ...] = ()
    """What a test may call it."""
    config: dict[str, Json] = field(default_factory=dict)
    env: dict[str, Json] = field(default_factory=dict)
    transform: str | None = None
    whole_response: bool = False
    """Whether its agents return the output inside the response, because the checks read the rest of that."""
    prompts: Json = None
    """The labels of the prompts that it gets, or None for all of them."""

    @property
    def is_model(self) -> bool:
        return self.id not in ("http", "echo") and not self.id.startswith(("exec:", FILE))


def read_providers(
    written: Json, files: ConfigFiles, secrets: ConfigSecrets, left_out: list[LeftOut]
) -> list[Provider]:
    """Returns the providers that can be read, and adds the others to `left_out`."""
    secrets.note(written)
    providers = []
    for number, entry in enumerate(as_list(written), start=1):
        try:
            providers += [read_provider(each, files, secrets) for each in _entries(entry, files)]
        except NotConvertibleError as error:
            name = entry.get("label") or entry.get("id") or number if isinstance(entry, dict) else entry
            left_out.append(error.left_out("provider", js_string(name), "providers"))
    return providers


def _entries(entry: Json, files: ConfigFiles) -> list[Json]:
    if isinstance(entry, str) and entry.startswith(FILE) and entry.endswith(DATA_FILES):
        return [each for name in files.require(entry.removeprefix(FILE)) for each in as_list(files.data(name))]
    return [entry]


def read_provider(entry: Json, files: ConfigFiles, secrets: ConfigSecrets) -> Provider:
    """Reads a provider that is an id, a mapping with `id`, a mapping from its id to its options, or a file of one."""
    entry = next(iter(_entries(entry, files)), None)
    table: dict[str, Json] = {"id": entry} if isinstance(entry, str) else as_table(entry, "provider")
    if "id" not in table and len(table) == 1:
        ((written_id, options),) = table.items()
        table = {"label": as_table(options, "provider").get("id"), **(options or {}), "id": written_id}
    if not isinstance(table.get("id"), str):
        raise NotConvertibleError("it has no id")
    if table["id"].startswith(FILE) and table["id"].endswith(DATA_FILES):
        table = as_table(next(iter(_entries(table["id"], files)), None), "provider") | {
            key: value for key, value in table.items() if key != "id"
        }
    secrets.note(table)
    written_id, label = js_string(table.get("id")), js_string(table.get("label") or "")
    config = as_table(table.get("config"), "config")
    kind, name = _id_and_name(written_id)
    if kind == "http":
        config = _http_config({"url": written_id} | config if "://" in written_id else config, files)
        if "://" in js_string(config["url"]) and "{" not in config["url"]:
            name = re.sub(r"^(www\.|localhost$|[\d.:]+$)", "", _host(config["url"])).partition(".")[0] or name
    elif kind.startswith(FILE):
        if not split_reference(kind)[0].endswith(CODE_FILES):
            raise NotConvertibleError("only a script in Python or JavaScript can be called")
        files.require(split_reference(kind)[0])
    owner = written_id.partition(":")[0] if Provider(id=kind, name="").is_model else label or name
    config = config if kind == "http" else files.with_files(config)
    cleaned = secrets.without_secrets({"id": kind, "config": config, "env": as_table(table.get("env"), "env")}, owner)
    if secrets.is_in([cleaned, table.get("transform"), label]):
        raise NotConvertibleError("it holds a secret where no variable can stand for it")
    transform = js_string(table["transform"]) if table.get("transform") else None
    labels = (label, written_id)
    return Provider(**cleaned, name=label or name, labels=labels, transform=transform, prompts=table.get("prompts"))


def _host(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        raise NotConvertibleError("its url is not a valid address") from None


def _id_and_name(written: str) -> tuple[str, str]:
    if re.match("https?(:|$)", written):
        return "http", "bot"
    if written.startswith("exec:"):
        try:
            words = shlex.split(written.removeprefix("exec:"))
        except ValueError:
            raise NotConvertibleError("its command has a quote that is not closed") from None
        return written, next((Path(word).stem for word in words if re.search(r"\.[a-z]{2,3}$", word)), "program")
    if written.startswith(("python:", FILE)) or (is_code(written) and ":" not in split_reference(written)[0]):
        reference = written.removeprefix("python:").removeprefix(FILE)
        return FILE + reference, Path(split_reference(reference)[0]).stem
    model = re.sub(r"^[^:]*:((chat|messages|responses|completion):)?", "", written)
    return written, model.rpartition("/")[2]


def _http_config(config: dict[str, Json], files: ConfigFiles) -> dict[str, Json]:
    for setting in _HTTP_WITHOUT_EQUIVALENT:
        if config.get(setting):
            raise NotConvertibleError(f"its setting {setting} has no equivalent", setting)
    if not re.match(r"https?://|\{\{|\$\{", js_string(config.get("url"))):
        raise NotConvertibleError("it has no url that starts with http:// or https://")
    config = {"transformResponse": config.get("responseParser")} | config
    kept = {name: files.with_files(config[name]) for name in _HTTP_SETTINGS if config.get(name) is not None}
    for name in ("method", "transformRequest", "transformResponse"):
        if not isinstance(kept.get(name, ""), str):
            raise NotConvertibleError(f"its {name} is not a text", name)
    headers = {name: js_string(value) for name, value in as_table(kept.get("headers"), "headers").items()}
    return kept | ({"headers": headers} if headers else {})
