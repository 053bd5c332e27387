"""Recognises secrets by their shape alone: vendors' tokens, private keys, and logins in addresses and headers."""

import base64
import functools
import re
from collections.abc import Iterator

from rubylab_tui.core.domain.randomness import is_ordinary, is_random
from rubylab_tui.core.domain.secret_names import NameKind, kind_of_name

WORD_START = r"(?:(?<![^\W_])|(?<=\\[nrt])|(?<=%[0-9A-Fa-f]{2})|(?<=\\u00[0-9A-Fa-f]{2}))"
"""A pattern for the start of a word, which may follow an escape such as `\\n` or `%20`."""

_VENDOR_TOKENS = (
    r"sk-[\w-]{20,}",  # OpenAI, Anthropic, OpenRouter, DeepSeek and others
    r"[sr]k_(?:live|test)_\w{16,}|whsec_[\w+/=]{24,}|sk_[a-f0-9]{32,}",  # Stripe, ElevenLabs
    r"gh[pousr]_\w{30,}|github_pat_\w{30,}|gl(?:pat|rt|dt|ptt|cbt)-[\w.-]{19,}\w",  # GitHub, GitLab
    r"(?:xox[abeprs]|xapp)-[\w-]{20,}",  # Slack
    r"(?:AKIA|ASIA(?=[A-Z]*\d))[A-Z0-9]{16}(?![A-Za-z0-9])",  # AWS
    r"AIza[\w-]{30,}|ya29\.[\w.-]{30,}\w|GOCSPX-[\w-]{20,}|1//0[\w-]{40,}",  # Google
    r"(?:hf|gsk|r8|npm|pcsk|sbp|sb_secret|shp(?:at|ss|ca)|do[por]_v1|lin_api|ntn|glsa|sntry[su])_\w{28,}",
    r"lsv2_(?:pt|sk)_\w{30,}|dckr_pat_[\w-]{20,}|dapi[a-f0-9]{32}|ATATT3[\w=-]{40,}|AGE-SECRET-KEY-1\w{40,}",
    r"(?:xai|pplx|nvapi|tvly|csk|pypi|PMAK|xkeysib)-[\w-]{28,}|key-[a-f0-9]{32}\b",
    r"SG\.[\w-]{16,}\.[\w-]{16,}|hv[sb]\.[\w-]{24,}|dp\.(?:pt|st)\.[\w.]{30,}\w",  # SendGrid, Vault, Doppler
    r"AQVN[\w-]{30,}|y[0-3]_[\w-]{45,}|t1\.[\w-]{30,}\.[\w-]{60,}|YC[MNOP][\w-]{37}(?![\w-])",  # Yandex
    r"\d{8,12}:AA[\w-]{30,}",  # Telegram
)
# Nearly every place inside a word fails the first test, which is far quicker than those after it.
_VENDOR = rf"(?<![G-Zg-mo-qsu-z])(?:{WORD_START}|(?<=/bot))(?:{'|'.join(_VENDOR_TOKENS)})"
_JWT = r"eyJ[\w-]{8,}\.eyJ[\w-]{4,}\.[\w-]{10,}"
_WEBHOOK = (
    r"(?:hooks\.slack\.com/(?:services|workflows|triggers)/(?:\w+/){2,3}|discord(?:app)?\.com/api/webhooks/\d+/)"
    r"([\w-]{16,})"
)
# The lines of a key may be joined by real or escaped line breaks or by spaces, and its end may have been cut off.
_BREAK = r"(?:\s|\\+[nr])"
_PRIVATE_KEY = (
    rf"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:{_BREAK}++[\w-]+: [^\n\\]*)*+{_BREAK}*+"
    rf"((?:[\w+/=]|\\+/){{16,}}+(?:{_BREAK}++[+>]?(?:(?:[\w+/=]|\\+/){{16,}}+|[\w+/=]++(?={_BREAK}*+\+?-----END)))*+)"
)
_LOGIN = r"://[^\s:/@\"'\0]{0,100}:([^\s/\"'\0]{3,200})@[\w\[]"
_QUOTE = r"(?:\\*[\"'])?"
_HEADER = r"(Bearer|Basic) ([\w.~+/-]{8,}+=*)"
# The value is searched for first and its label afterwards, since that is many times quicker.
_ASSIGNED_VALUE = rf"(?=[ \0]?{_QUOTE}([^\s\"'\\\0,;&<>(){{}}\[\]]{{8,2000}}+)(?![(\[]))"
_LABEL_ENDINGS = (
    "password",
    "passwd",
    "pwd",
    "_pass",
    "secret",
    "key",
    "token",
    "sig",
    "signature",
    "auth",
    "authorization",
    "credential",
    "credentials",
    "jwt",
    "passphrase",
    "code",
    "session",
    "otp",
)
# Most signs have no label in front. Its last three letters show that, with at most one quote or space after them.
_LAST_LETTERS = f"(?iu:{'|'.join(sorted({ending[-3:] for ending in _LABEL_ENDINGS}))})"
_FILLER = r"[\"'\\ ]"
_MAY_FOLLOW_A_LABEL = rf"(?:(?<={_LAST_LETTERS}.)|(?<={_FILLER}.)(?:(?<={_LAST_LETTERS}..)|(?<={_FILLER}..)))"
_LABEL = (
    r"(?:(password|passwd|pwd|_pass)|secret|(?:api|secret|access|private|account)[_-]?key"
    r"|(?:access|auth|api|refresh|bot|session)[_-]?token|[?&]sig|amz-signature)$"
)
_LABEL_LENGTH = 32
# The settings that stand beside `PWD=` in a connection string of ODBC.
_OF_A_CONNECTION = r"(?i)(?<![\w.-])(?:uid|user(?: ?id|name)?|dsn|driver|server|host(?:name)?|database|data source) ?="
_CONNECTION_LENGTH = 300
_UUID = r"(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_PLACEHOLDER = re.compile(
    r"(?i)\[hidden\]|x{6}|\*{4}|^(\w+-)?your[-_ ]\D*$|[-_]here$"
    r"|^(<[\w |-]*>|\{\{?\w*\}?\}|\$\{.*\}|\$\(.*\)|(?-i:\$[A-Z_]+)|%\(?\w+\)?[s%]|%s|[\w-]{0,8}(\.{3}|…))$"
)
_EXAMPLE = re.compile(r"(?i)example|placeholder|redacted|\.{3}|…")

_SHORTEST_TOKEN = b"a" * 20
_TOKEN_CHARACTERS = bytes(97 if re.match(r"[\w.:/+=-]", chr(code), re.ASCII) else 32 for code in range(256))


@functools.cache
def _compiled(pattern: str) -> re.Pattern[str]:
    # Compiling on first use keeps start-up quick.
    return re.compile(pattern, re.ASCII)


def is_placeholder(value: str) -> bool:
    """Whether a value only shows where a secret would go, such as `<password>` or `your-key-here`."""
    return bool(_PLACEHOLDER.search(value))


def _is_example(value: str) -> bool:
    return is_placeholder(value) or bool(_EXAMPLE.search(value))


def basic_login(token: str) -> str | None:
    """Returns the `user:password` that a token of HTTP's Basic scheme stands for, or None if it is no such token."""
    try:
        login = base64.b64decode(token + "==").decode()
    except ValueError:
        return None
    return login if ":" in login and login.isprintable() else None


def _long_words(text: str) -> Iterator[tuple[int, int]]:
    """Yields where the runs of characters are that are long enough to hold a token. Prose has almost none."""
    marked = text.encode("ascii", "replace").translate(_TOKEN_CHARACTERS) + b" "
    end = 0
    while (start := marked.find(_SHORTEST_TOKEN, end)) >= 0:
        end = marked.find(b" ", start)
        yield start, end


def issued_secrets(text: str, *, with_jwts: bool = True) -> Iterator[str]:
    """Yields the vendors' tokens, the secret parts of webhooks, and the bodies of private keys in a text."""
    for start, end in _long_words(text):
        for token in _compiled(_VENDOR).findall(text, start, end):
            # Ordinary names can begin as a token does, such as "sk-learn-is-a-library-for-python".
            if (re.search("[A-Za-z0-9]{20}", token) or is_random(token, 12)) and not _is_example(token):
                yield token
        if with_jwts and text.find("eyJ", start, end) >= 0:
            yield from _compiled(WORD_START + _JWT).findall(text, start, end)
        if text.find("hooks", start, end) >= 0:
            yield from (token for token in _compiled(_WEBHOOK).findall(text, start, end) if not _is_example(token))
    if "PRIVATE KEY" in text:
        yield from _compiled(_PRIVATE_KEY).findall(text)


def labelled_secrets(text: str) -> Iterator[str]:
    """Yields the values that the text itself calls secrets, as in `Bearer TOKEN` or `password=VALUE`.

    A value that a person could have written as an example, such as `password=changeme`, is left out.
    """
    if "@" in text:
        for password in _compiled(_LOGIN).findall(text):
            if not (_is_example(password) or re.fullmatch(r"[A-Za-z_-]{0,15}", password)):
                yield password
    if "Bearer " in text or "Basic " in text:
        for scheme, token in _compiled(_HEADER).findall(text):
            if (basic_login(token) if scheme == "Basic" else is_random(token, 12)) and not _is_example(token):
                yield token.rstrip(".")
    for assigned in _assignments(text):
        before = text[max(assigned.start() - _LABEL_LENGTH, 0) : assigned.start()].rstrip("\"'\\ ")
        is_labelled = before.lower().endswith(_LABEL_ENDINGS) and _is_secret_after(before, assigned[1])
        if is_labelled and not _is_working_folder(before, assigned):
            yield assigned[1].rstrip(".")


def _assignments(text: str) -> Iterator[re.Match[str]]:
    # A pattern that starts with one character is found twenty times as quickly as one that starts with a choice.
    for sign in "=:":
        if sign in text:
            yield from _compiled(sign + _MAY_FOLLOW_A_LABEL + _ASSIGNED_VALUE).finditer(text)


def _is_working_folder(before: str, assigned: re.Match[str]) -> bool:
    """Whether a value is the path in the shell's PWD or OLDPWD, and not the password of a connection string."""
    name = re.split(r"\\[nrt]|[^\w-]", before)[-1]
    value, text = assigned[1], assigned.string
    # A password in base64 may begin with a slash, so under the name `pwd` the value has to look more like a path.
    is_a_path = value.startswith("/") and (name.isupper() or bool(re.fullmatch(r"(/[\w.@-]+){2,}/?", value)))
    if name.upper() not in ("PWD", "OLDPWD") or not is_a_path:
        return False
    start, end = assigned.start(), assigned.end(1)
    line_break = r"[\n\0]|\\n"
    earlier = re.split(line_break, text[max(start - _CONNECTION_LENGTH, 0) : start])[-1].removesuffix(name)
    later = re.split(line_break, text[end : end + _CONNECTION_LENGTH])[0]
    is_in_a_list = earlier.rstrip().endswith(";") or later.startswith(";")
    return not (is_in_a_list and _compiled(_OF_A_CONNECTION).search(f"{earlier} {later}"))


def _is_secret_after(before: str, value: str) -> bool:
    """Whether the label at the end of `before` makes a value a secret."""
    label = _compiled(_LABEL).search(before.lower())
    name = re.split(r"[^\w-]", before)[-1]
    kind = kind_of_name(name)
    # In a link, a name such as `key` or `code` stands for what gives access.
    is_in_a_link = before.removesuffix(name).endswith(("?", "&", "#", "&amp;"))
    if not (label or kind >= NameKind.CREDENTIAL or (is_in_a_link and (kind is NameKind.AMBIGUOUS or name == "code"))):
        return False
    is_password = label and label[1] and re.search(r"\d", value) and not is_ordinary(value)
    is_generated = is_random(value, 12) or (kind >= NameKind.CREDENTIAL and _compiled(_UUID).match(value))
    return bool(is_password or is_generated) and not _is_example(value)
