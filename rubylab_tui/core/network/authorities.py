"""The certificate authorities that RubyLab trusts: the public ones, the system's, and those that variables name."""

import contextlib
import functools
import os
import re
import ssl
import sys
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from pathlib import Path

from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.network.errors import Cause, NetworkError

# A Python from conda or uv has an OpenSSL of its own, which does not know where the system keeps its store.
_SYSTEM_STORES = (
    "/etc/ssl/certs/ca-certificates.crt",  # Debian, Ubuntu, Arch
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",  # Fedora, RHEL
    "/etc/ssl/ca-bundle.pem",  # openSUSE
    "/etc/ssl/cert.pem",  # Alpine, macOS
)
_CERTIFICATE = re.compile(r"-----BEGIN (?:TRUSTED )?CERTIFICATE-----[^-]+-----END (?:TRUSTED )?CERTIFICATE-----")
_MAX_FILE_BYTES = 16 * 2**20


@immutable
class NamedPath:
    """A file or a folder of certificates, and the variable that names it."""

    variable: str
    path: Path

    def error(self, problem: str) -> NetworkError:
        fix = f"Point {self.variable} at certificates in PEM format, or unset it."
        return NetworkError(Cause.SETTINGS, f"{self.variable} names {self.path}, which {problem}", fix=fix)


class Authorities:
    """The trusted certificate authorities. No file is read until first use, so plain HTTP is not slowed down."""

    def __init__(self, named: Sequence[NamedPath]) -> None:
        self._named = named

    @functools.cached_property
    def context(self) -> ssl.SSLContext:
        """The TLS settings for every client. Raises `NetworkError` if a named path is wrong."""
        context = _empty_context()
        loaded: set[str] = set()
        for path, certificates in self._files.items():
            # The stores repeat each other, and parsing certificates is the slow part.
            if loaded.issuperset(certificates):
                continue
            try:
                context.load_verify_locations(cafile=path)
            except ssl.SSLError:
                for named in self._named:
                    if named.path == path:
                        raise named.error("holds a damaged certificate") from None
            else:
                loaded.update(certificates)
        return context

    @functools.cached_property
    def bundle(self) -> str:
        """All the certificates as one PEM text. Any private keys in the same files are left out."""
        certificates = dict.fromkeys(each for found in self._files.values() for each in found)
        return "\n".join(certificates) + "\n"

    @functools.cached_property
    def bundle_file(self) -> Path:
        """A temporary file with the bundle, which lasts as long as this object."""
        with tempfile.NamedTemporaryFile("w", prefix="authorities-", suffix=".pem", delete=False) as file:
            weakref.finalize(self, Path(file.name).unlink, missing_ok=True)
            file.write(self.bundle)
        return Path(file.name)

    @functools.cached_property
    def _files(self) -> dict[Path, list[str]]:
        """The certificates in each file."""
        import certifi

        files: dict[Path, list[str]] = {}
        for named in self._named:
            try:
                files |= _read(named.path)
            except OSError as error:
                raise named.error(f"cannot be read: {error.strerror}") from None
            if not named.path.is_dir() and not files[named.path]:
                raise named.error("holds no certificate in PEM format")
        for path in (*system_stores(), Path(certifi.where())):
            with contextlib.suppress(OSError):
                files |= _read(path)
        return files


def system_stores() -> list[Path]:
    """Returns the files in which the system and this Python's OpenSSL may keep their authorities."""
    openssl = ssl.get_default_verify_paths()
    hashed = Path(openssl.openssl_capath).glob("????????.[0-9]")
    return [*map(Path, _SYSTEM_STORES), Path(openssl.openssl_cafile), *hashed]


def _read(path: Path) -> dict[Path, list[str]]:
    return dict(_read_folder(path)) if path.is_dir() else {path: _certificates_in(path)}


def _read_folder(folder: Path) -> Iterator[tuple[Path, list[str]]]:
    """Yields each file in a folder with its certificates. Files that cannot be read are skipped."""
    for path in folder.iterdir():
        if os.access(path, os.R_OK) and path.is_file():
            yield path, _certificates_in(path)


def _certificates_in(path: Path) -> list[str]:
    with path.open(encoding="ascii", errors="ignore") as file:
        return _CERTIFICATE.findall(file.read(_MAX_FILE_BYTES))


def _empty_context() -> ssl.SSLContext:
    """Returns a client TLS context into which no certificate file has been loaded.

    `ssl.create_default_context` is not used, because from Python 3.13 on it refuses many companies' older authorities.
    """
    if sys.platform == "darwin":
        # The system's store there is the keychain, which OpenSSL cannot read.
        import truststore

        return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    # As in curl, it is enough to name an intermediate authority.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    return context
