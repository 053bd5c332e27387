"""Finds the secrets in a named value. That is the whole value, or a part of it, such as the password in an address."""

import base64
import enum
import functools
import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

from rubylab_tui.core.domain.query_values import chooses_data, is_mixed
from rubylab_tui.core.domain.randomness import is_ordinary, is_random
from rubylab_tui.core.domain.secret_names import NameKind, is_credential_parameter, kind_of_name
from rubylab_tui.core.domain.secret_shapes import basic_login, is_placeholder, issued_secrets
from rubylab_tui.core.domain.values import Json, json_or_text


class Certainty(enum.IntEnum):
    """How sure it is that a secret's text, wherever it turns up, is the secret and not something harmless."""

    DEFAULT = enum.auto()
    """A stock password, such as "postgres". It is hidden only where the text calls it a password."""
    WORD = enum.auto()
    """A password that is also a word or a short number."""
    LIKELY = enum.auto()
    """A short password, or a random value whose name does not say what it is."""
    CERTAIN = enum.auto()


class Secret(NamedTuple):
    """A secret value. `source` names the variable or the setting that it came from, for error messages."""

    value: str
    certainty: Certainty = Certainty.CERTAIN
    source: str = ""
    parameter: str = ""
    """The parameter of a URL's query that holds the secret, if that is named like a credential."""

    @property
    def is_evident(self) -> bool:
        """Whether the value is surely a secret where it was found, even if the same text is harmless elsewhere."""
        return self.certainty is Certainty.CERTAIN or bool(self.parameter)


_STAND_INS = re.compile(
    r"(?i)none|null|nil|true|false|yes|no|on|off|empty|dummy|unset|hidden|required|optional|(en|dis)abled|[01]|[*x-]*"
    r"|anonymous|oauth2?|bearer|api[-_]?key|client[-_]credentials|service[-_]account|managed[-_]identity"
    r"|scram-sha-\d+|kerberos\w*|publickey|placeholder|anything|whatever|llamacpp|lmstudio|notneeded"
)
_STOCK_PASSWORDS = re.compile(
    r"(?i)pass(word)?|secret|admin|root|user|guest|test(ing)?|default|local|demo|dev|postgres(ql)?|mysql|redis"
    r"|mongo|oracle|rabbitmq|clickhouse|elastic|minio(admin)?"
)
_DUMMY_KEYS = re.compile(r"(?i)(sk-)?(no|not|dummy|fake|test|lm|local)[-_ ](key|needed|used|set|studio)([-_]required)?")
_ADDRESS = re.compile(r"[A-Za-z][\w+.-]{0,30}://(?:(?!,\w+://)\S)+")
_ADDRESS_WITH_A_KEY = re.compile(r"(?i)hook|secret|token|private|rpc|infura|alchemy|quiknode|hc-ping|/trigger|bitrix")
# These are Go's `user:password@tcp(host)`, Oracle's `user/password@host`, and a proxy without a scheme.
_BARE_LOGIN = re.compile(r"(?:jdbc:oracle:\w+:[\w.-]+/|[\w.-]+:|\w+/(?=\S+@(?://)?[\w.-]+[:/]))(\S+)@[\w/(]\S*")
_PAIR = re.compile(
    r"""(?<![\w.])(?:--([\w-]+) +(?!-)|([A-Za-z_][\w.-]*) *= *(?!=))"""
    r"""(?:'((?:[^'\\]|\\.|'')*)'|"((?:[^"\\]|\\.|"")*)"|\{((?:[^}]|\}\})*)\}|(\S+))"""
)
# A header, a line of YAML, or an entry of a dictionary as Python prints it.
_FIELD = re.compile(r"""(?:^|[\n;,'"]) *([\w-]+)['"]?: +['"]?([^\n;,'"]+)""")
# These are `mysql -pPASSWORD` and `curl -u USER:PASSWORD`.
_PASSWORD_OPTION = re.compile(r"""(?:\bmysql\w* (?:.* )?-p|\bcurl (?:.* )?(?:-u|--user) ['"]?[^\s:]+:)([^\s'"]+)""")
_UUID = re.compile(r"(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_PUBLIC_VALUE = re.compile(
    r"(pk|asst|thread|price|prod|cus|acct|sub|proj|vs|msg|req|ord|order|user|org|file|ftjob)[_-]\w+$"
    r"|sha\d+[:-]|ssh-\w+ |ecdsa-|ft:|arn:|0x[0-9a-fA-F]{40}$|-----BEGIN|data:|\S+@sha256:"
)
_USUAL_FOLDER = re.compile(r"~/|/(tmp|var|private|home|Users|root|usr|opt|run|mnt|srv|nix|data|builds|workspace)/")
_MAX_DEPTH = 4


@functools.lru_cache(maxsize=4096)
def secrets_in(name: str, value: str, at_least: NameKind = NameKind.PUBLIC) -> tuple[Secret, ...]:
    """Returns the secrets in the value of a variable, a header or a setting.

    `at_least` is for a value whose use says more than its name does, such as a provider's API key.
    """
    kind = max(kind_of_name(name), at_least)
    found = [*_in_value(kind, value.strip(), 0)]
    if re.search("(?i)cookie", name):
        found += [each for _, part in _pairs(value) for each in _whole(NameKind.AMBIGUOUS, part)]
    if _ADDRESS_WITH_A_KEY.search(name):
        found += [each for address in _ADDRESS.findall(value) for each in _in_path(address)]
    return tuple(each._replace(source=name) for each in dict.fromkeys(found))


def named_texts(value: Json, name: str = "") -> Iterator[tuple[str, str]]:
    """Yields each text in a JSON value, with the name of the field that holds it."""
    if isinstance(value, str):
        yield name, value
    elif isinstance(value, dict):
        for key, child in value.items():
            yield from named_texts(child, key)
    elif isinstance(value, list | tuple):
        for child in value:
            yield from named_texts(child, name)


def _in_value(kind: NameKind, value: str, depth: int) -> Iterator[Secret]:
    if not value or depth > _MAX_DEPTH:
        return
    parsed = json_or_text(value) if value[0] in "{[" else value
    if not isinstance(parsed, str):
        for name, text in named_texts(parsed):
            inner = kind_of_name(name) if name else kind
            if inner is NameKind.NEUTRAL and kind >= NameKind.CREDENTIAL:
                inner = NameKind.AMBIGUOUS
            yield from _in_value(inner, text.strip(), depth + 1)
        return
    for token in issued_secrets(value):
        # A private key may be printed a line at a time.
        yield from (Secret(line) for line in re.split(r"\s+|\\+[nr]", token) if len(line) >= 12)
    if "-----BEGIN" in value:
        return
    parts = list(_in_parts(kind, value, depth))
    yield from parts
    is_structured = _ADDRESS.search(value) or (parts and re.search(r"[; ]|@tcp\(", value) and "=" in value.rstrip("="))
    if scheme := re.fullmatch(r"(?i)(?:[\w-]+: *)?(?:bearer|basic|token|oauth|api-?key|bot) +(\S+)", value):
        yield from _in_value(NameKind.CREDENTIAL, scheme[1], depth + 1)
    elif not is_structured or (kind is NameKind.PASSWORD and not _ADDRESS.search(value)):
        yield from _whole(kind, value)


def _in_parts(kind: NameKind, value: str, depth: int) -> Iterator[Secret]:
    """Yields the secrets inside an address, a connection string, a header, a list or encoded text."""
    for address in _ADDRESS.findall(value):
        yield from _in_address(address)
    for name, part in _pairs(value):
        inner = NameKind.AMBIGUOUS if name == "code" else kind_of_name(name)
        if inner >= NameKind.AMBIGUOUS:
            for spelling in {part, unquote(part)}:
                yield from _in_value(inner, spelling, depth + 1)
        elif re.fullmatch(r"[\w+/=-]+", part):
            yield from _whole(inner, part)
    for name, part in _FIELD.findall(value):
        if kind_of_name(name) >= NameKind.AMBIGUOUS:
            yield from _in_value(kind_of_name(name), part.strip(), depth + 1)
    for password in _PASSWORD_OPTION.findall(value):
        yield from _whole(NameKind.PASSWORD, password)
    if "://" not in value and "@sha256:" not in value and (login := _BARE_LOGIN.fullmatch(value)):
        if not value.startswith(("mailto:", "sip:")):
            yield from _whole(NameKind.PASSWORD, login[1])
    elif kind >= NameKind.AMBIGUOUS and (login := re.fullmatch(r"[\w.@-]+:(?!//)([^\s:]+)", value)):
        is_a_login = kind is not NameKind.AMBIGUOUS or not _is_a_lookup_key(value)
        if is_a_login:
            yield from _whole(NameKind.PASSWORD if kind is NameKind.CREDENTIAL else NameKind.AMBIGUOUS, login[1])
    if kind >= NameKind.AMBIGUOUS and re.fullmatch(r"[\w.+/=-]{8,}([,; ]+[\w.+/=-]{8,})+", value):
        for item in re.split("[,; ]+", value):
            yield from _whole(NameKind.AMBIGUOUS, item)
    if re.fullmatch(r"[A-Za-z0-9+/]{12,}={0,2}", value):
        if value.startswith(("eyJ", "ewo", "LS0t")):
            yield from _in_value(kind, _decoded(value), depth + 1)
        elif kind >= NameKind.AMBIGUOUS and (pair := basic_login(value)):
            yield from _whole(NameKind.PASSWORD, pair.partition(":")[2])


def _decoded(value: str) -> str:
    try:
        return base64.b64decode(value + "==").decode().strip()
    except ValueError:
        return ""


def _pairs(value: str) -> Iterator[tuple[str, str]]:
    """Yields the `name=value` pairs of a connection string, a query, a cookie or a command line."""
    # What ends a value depends on the format: a password may hold "&" in ODBC's format, and ";" in libpq's.
    separators = "".join(mark for mark in ";&," if re.search(rf"{mark} *[A-Za-z_][\w .-]*=", value))
    at = 0
    while pair := _PAIR.search(value, at):
        option, name, single, double, braced, bare = pair.groups()
        at = pair.end()
        if bare is None:
            quoted = single or double or braced or ""
            yield option or name, re.sub(r"""\\(.)|(['"}])\2""", r"\1\2", quoted)
            continue
        if ";" in separators:
            bare = value[pair.start(6) :].partition(";")[0].strip()
        else:
            bare = re.split(rf"[{separators}](?=[\w.-]+=)|;$" if separators else ";$", bare)[0]
        # The value may have pairs of its own, as an address has.
        at = pair.start(6)
        yield option or name, bare


def _in_address(address: str) -> Iterator[Secret]:
    scheme, _, rest = address.partition("://")
    # A password may hold "@", "/" or "#" without escapes, so the login reaches to the last "@".
    login = re.split(r"[?;]\w+=", rest)[0].rpartition("@")[0]
    user, _, password = login.partition(":")
    if login and "/" not in user and not re.match(r"\d{1,5}/", password):
        for spelling in {password, unquote(password)}:
            for secret in _whole(NameKind.PASSWORD, spelling):
                yield secret._replace(certainty=Certainty.DEFAULT) if password == user else secret
        # In a web address, a user name without a password is a token. In a database's, it is only a name.
        if is_random(user, 16) or (scheme.startswith("http") and not password and not is_ordinary(user)):
            yield Secret(unquote(user))
    yield from _in_query(address)
    if _ADDRESS_WITH_A_KEY.search(address):
        yield from _in_path(address)


def _in_query(address: str) -> Iterator[Secret]:
    """Yields the values of the parameters that are named like a credential, however easy they are to guess.

    Under a vaguer name, such as `session`, a value counts if it mixes words and digits as a made-up credential does.
    """
    for name, written in re.findall(r"""[?&]([\w-]+)=([^&#'"<>]+)""", address):
        value = unquote(written)
        if _is_exempt(written) or re.search(r"\$\{|\{\{", written):
            continue
        is_vague = kind_of_name(name) is NameKind.AMBIGUOUS
        if is_vague and is_mixed(value):
            yield from (Secret(spelling) for spelling in {written, value})
        elif is_credential_parameter(name):
            if "example" in value.lower() or (is_vague and chooses_data(value)):
                continue
            for spelling in {written, value}:
                for secret in _whole(NameKind.PASSWORD, spelling):
                    # The same text may be harmless in a case, so it is not certain.
                    yield Secret(spelling, min(secret.certainty, Certainty.LIKELY), parameter=name)


def _is_exempt(value: str) -> bool:
    """Whether a value is a placeholder, a public identifier or a path, however random it looks."""
    return bool(is_placeholder(value) or _PUBLIC_VALUE.match(value) or _is_path(unquote(value)))


def _in_path(address: str) -> Iterator[Secret]:
    """Yields the random parts of the path of a webhook, or of another address that works without a login."""
    for part in re.split("[/@]", address.partition("?")[0].partition("://")[2].partition("/")[2]):
        if is_random(part, 12) or _UUID.fullmatch(part):
            yield Secret(part)
    last = address.partition("?")[0].partition("://")[2].partition("/")[2].rstrip("/").rpartition("/")[2]
    if len(last) >= 6 and not is_ordinary(last) and not is_placeholder(last):
        yield Secret(last, Certainty.LIKELY)


def _whole(kind: NameKind, value: str) -> Iterator[Secret]:
    """Yields the value itself, if it is a secret under a name of this kind."""
    if kind is NameKind.PUBLIC or _STAND_INS.fullmatch(value) or _DUMMY_KEYS.fullmatch(value):
        return
    is_generated = is_random(value, 12)
    if is_placeholder(value) and not is_generated:
        return
    if _is_path(value) and (kind is not NameKind.PASSWORD or is_ordinary(value)):
        return
    if certainty := _certainty(kind, value):
        yield Secret(value, certainty)


def _is_path(value: str) -> bool:
    if re.fullmatch(r"[\w./~ -]+\.(json|pem|key|txt|ya?ml|p12|pfx|crt|env|toml|ini|conf|sock)", value):
        return True
    if not re.fullmatch(r"(~|\.{1,2}|[A-Z]:)?[/\\][\w./\\:@ -]*", value):
        return False
    # Base64 and passwords can begin with a slash too, and the name of a temporary folder is as random as they are.
    return bool(_USUAL_FOLDER.match(value)) or not is_random(value, 16)


def _certainty(kind: NameKind, value: str) -> Certainty | None:
    if kind is NameKind.NEUTRAL:
        is_token = re.fullmatch(r"[!-~]+", value) and is_random(value, 16) and not _UUID.search(value)
        # Files, hosts, and reference numbers such as a parcel's can look as random as a token.
        is_a_name = re.fullmatch(r"[\w./:-]+\.[a-z]{2,5}(:\d+)?|[A-Z0-9-]{1,23}", value) or _PUBLIC_VALUE.match(value)
        return Certainty.LIKELY if (is_token or _is_generated_password(value)) and not is_a_name else None
    ordinary = is_ordinary(value)
    if kind is NameKind.AMBIGUOUS:
        if _is_a_lookup_key(value):
            return None
        if ordinary:
            return Certainty.LIKELY if _is_handwritten_key(value) else None
        if len(value) < 6 or _PUBLIC_VALUE.match(value) or re.search(r"\s", value):
            return None
        return Certainty.CERTAIN if is_random(value, 12) else Certainty.LIKELY
    is_one_word = value.isalpha() or value.isdigit()
    if kind is NameKind.CREDENTIAL and (len(value) < 6 or (value.isalpha() and len(value) < 8)):
        return None
    if len(value) < 4 or _STOCK_PASSWORDS.fullmatch(value):
        return Certainty.DEFAULT
    if ordinary and len(value) < 16 and (is_one_word or not re.search(r"\d", value)):
        return Certainty.WORD if len(value) < 12 or not is_one_word else Certainty.LIKELY
    return Certainty.CERTAIN if len(value) >= 8 else Certainty.LIKELY


def _is_generated_password(value: str) -> bool:
    """Whether a value mixes both cases, digits and symbols as a password manager does."""
    has_all = all(re.search(kind, value) for kind in ("[a-z]", "[A-Z]", r"\d", "[!@#$&*^]"))
    return has_all and bool(re.fullmatch(r"[!-~]{12,64}", value)) and not re.search(r"[a-z]{5}|[\\\[(/]", value)


def _is_a_lookup_key(value: str) -> bool:
    """Whether a value is words with ids or a Unix time, as a cache's or a queue's key is: `queue:jobs:1700000000`."""
    if not re.fullmatch(r"[A-Za-z][\w:/.{}-]+", value):
        return False
    if re.search("[:/]", value):
        return is_ordinary(re.sub(r"(?<![^\W_])\d+(?![^\W_])", "0", value))
    timeless = re.sub(r"(?<=[_.-])1\d{9}(\d{3})?(?![^\W_])", "0", value)
    return timeless != value and is_ordinary(timeless) and not _is_handwritten_key(timeless)


def _is_handwritten_key(value: str) -> bool:
    """Whether a value that is made of words still reads as a key, such as `sk-local-4821`, and not as an identifier."""
    if len(value) < 10 or not re.fullmatch(r"[\w-]+", value) or re.fullmatch(r"[A-Z]+-\d+", value):
        return False
    has_code = re.search(r"(?<!\d)(?!19|20|0)\d{3}", value) and not value.isdigit()
    is_licence = re.fullmatch(r"(?=.*\d)([A-Z0-9]{4,5}-){3,}[A-Z0-9]{4,5}", value)
    is_passphrase = re.fullmatch(r"([A-Za-z]{3,}-){3,}\w+", value)
    return bool(has_code or is_licence or is_passphrase or re.search(r"(?i)^sk-|s[e3]cr[e3]t|p[a4]ssw", value))
