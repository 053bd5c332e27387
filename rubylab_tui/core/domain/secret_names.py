"""Says what the name of a variable, a header or a field suggests about its value."""

import enum
import functools
import re


class NameKind(enum.IntEnum):
    """How strongly a name suggests a secret, from the weakest to the strongest."""

    PUBLIC = enum.auto()
    """It names something that is no secret, however random it looks, such as `COMMIT_SHA` or `PUBLIC_KEY`."""
    NEUTRAL = enum.auto()
    """It says nothing, so only the value can tell."""
    AMBIGUOUS = enum.auto()
    """It is used for secrets and for other things, such as `SHOP_KEY` or `AUTH`."""
    CREDENTIAL = enum.auto()
    """It names a key or a token. A short word there is a stand-in, as in `API_KEY=ollama`."""
    PASSWORD = enum.auto()
    """It names something that a person chooses, and so even a short word is a secret."""


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_WORD = re.compile(r"[A-ZА-ЯЁ]?[a-zа-яё]+|[A-ZА-ЯЁ]+(?![a-zа-яё])")
# These endings tell copies of a setting apart, and do not change what it is.
_COPIES = _set(
    "prod production dev development stage staging test qa live local old new next previous prev backup alt main "
    "primary secondary fallback value val b base hex raw plain json pem v a ro rw eu us"
)
# A name that ends in one of these holds an identifier, which may well look random.
_IDENTIFIERS = _set(
    "id ids uuid guid sid name names path file filename dir directory folder host hostname domain user username "
    "version rev revision sha commit hash digest checksum md etag fingerprint thumbprint model deployment region zone "
    "bucket arn alias sock socket tag branch slug sku tenant address channel order nonce iban vin isbn number "
    "ulid oid trace span build release request"
)
# A name that ends in one of these says something about a secret, and does not hold one.
_DESCRIPTIONS = _set(
    "url uri endpoint port type kind method mode scheme provider backend strategy format length len size min max "
    "limit count ttl timeout expiry expires expiration lifetime seconds minutes hours days rounds header field "
    "column param prefix suffix algorithm alg rate threshold score mark login email enabled required policy pattern "
    "regex label title subject message text prompt template hint issuer audience scope scopes realm env var command "
    "cmd helper store manager ref ip subnet network topic queue table index budget usage price cost style source "
    "role symbol hasher rule level status"
)
_PUBLIC = _set("public pub publishable idempotency sitekey")
_PASSWORD = re.compile(
    r".*(password|passwd|passphrase|passwort|passcode|pincode|kennwort|mnemonic)s?|parol[ьiy]?|пароль|pswd?|psswd"
)
# Words such as "compass" and "bypass" only end like a password's name.
_SHORT_PASSWORD = re.compile(r"(?!(com|encom|by|sur|tres|over|under|low|high|band|multi)pass)\w*(pass|pwd|pw)|pin")
_NOT_BEFORE_PASS = _set(
    "first second last single multi one two boarding season day render must should map gpio led model"
)
_SEED_PHRASES = (("seed", "phrase"), ("wallet", "seed"))
_CHOSEN = re.compile(r".*(secret|sekret|секрет)s?|salt|pepper")
_CREDENTIAL = re.compile(
    r".*(token|токен|credential|authorization|(api|access|secret|private|master|auth|app|license|account)key)s?"
    r"|creds?|pat|bearer|jwt|psk|totp|hmac"
)
_KEY = re.compile(r"keys?|k(l[yij]?u|lu)t?ch|ключ")
_BEFORE_A_SECRET_KEY = _set(
    "api access secret private master auth app application license licence account signing sign encryption encrypt "
    "crypto client consumer admin service subscription deploy ssh hmac jwt aes shared webhook write "
    "sekretny sekretniy sekretnyy sekretnyj"
)
_BEFORE_A_PLAIN_KEY = _set(
    "partition sort primary foreign unique range hash row shard cache object s routing project issue group join "
    "lookup index map dict json field column config setting feature flag translation message hot shortcut label "
    "input output answer result state storage lock dedup metric tag id search order data model ticket "
    "blob natural composite"
)
_BEFORE_A_PLAIN_TOKEN = _set(
    "stop eos bos pad unk sep cls mask start end special max min num per page continuation cursor design color "
    "next cancel separator filler unknown"
)
_ONLY_END_LIKE_KEY = _set("monkey donkey turkey hockey jockey whiskey")
_AMBIGUOUS = _set("auth private cookie cookies session signature sig dsn webhook hook otp license dostup dostupa")


@functools.lru_cache(maxsize=4096)
def kind_of_name(name: str) -> NameKind:
    """Classifies a name in any style, such as `DB_PASS_2`, `dbPassword` or `X-Api-Key`."""
    words = [word.lower() for word in _WORD.findall(name)]
    while len(words) > 1 and words[-1] in _COPIES:
        words.pop()
    if not words or name in ("PWD", "OLDPWD"):
        return NameKind.NEUTRAL
    last = words[-1]
    strongest = max(_kind_of_word(word, before) for before, word in zip(["", *words], words, strict=False))
    if strongest < NameKind.CREDENTIAL and (_PUBLIC.intersection(words) or words[-2:] == ["site", "key"]):
        return NameKind.PUBLIC
    if last in _IDENTIFIERS:
        # A session's id gives access, and `API_KEY_USER` may be the key for a user.
        return NameKind.NEUTRAL if strongest >= NameKind.CREDENTIAL or "session" in words else NameKind.PUBLIC
    if last in _DESCRIPTIONS:
        return NameKind.NEUTRAL
    of_last = _kind_of_word(last, words[-2] if len(words) > 1 else "")
    if of_last is strongest or any(map(_PASSWORD.fullmatch, words)):
        return strongest
    # The telling word is not the last one, as in `TOKEN_GITHUB` but also in `TOKEN_COUNTER`.
    is_api_key = strongest is NameKind.CREDENTIAL and any(map(_KEY.fullmatch, words))
    return strongest if is_api_key else NameKind.AMBIGUOUS


def is_credential_parameter(name: str) -> bool:
    """Whether a parameter of a URL's query is named like a credential. There, a plain `key` or `sig` usually is one."""
    kind = kind_of_name(name)
    if kind is not NameKind.AMBIGUOUS:
        return kind >= NameKind.CREDENTIAL
    last = next((word for word in map(str.lower, reversed(_WORD.findall(name))) if word not in _COPIES), "")
    # A name such as `userkey` or `sortkey` is two words, and "monkey" is not.
    before = last.removesuffix("key")
    is_a_key = last != before and before not in _BEFORE_A_PLAIN_KEY and last not in _ONLY_END_LIKE_KEY
    return is_a_key or last in ("sig", "signature")


def _kind_of_word(word: str, before: str) -> NameKind:
    if _PASSWORD.fullmatch(word) or _CHOSEN.fullmatch(word) or (before, word) in _SEED_PHRASES:
        return NameKind.PASSWORD
    if _SHORT_PASSWORD.fullmatch(word):
        return NameKind.NEUTRAL if before in _NOT_BEFORE_PASS else NameKind.PASSWORD
    if _CREDENTIAL.fullmatch(word):
        return NameKind.NEUTRAL if before in _BEFORE_A_PLAIN_TOKEN else NameKind.CREDENTIAL
    if _KEY.fullmatch(word):
        if before in _BEFORE_A_SECRET_KEY:
            return NameKind.CREDENTIAL
        return NameKind.NEUTRAL if before in _BEFORE_A_PLAIN_KEY else NameKind.AMBIGUOUS
    if word == "auth":
        return NameKind.PASSWORD if before == "redis" else NameKind.CREDENTIAL
    if word == "code" and before in ("access", "recovery", "backup", "security", "secret"):
        return NameKind.CREDENTIAL
    return NameKind.AMBIGUOUS if word in _AMBIGUOUS or word.endswith(("key", "auth")) else NameKind.NEUTRAL
