"""A known secret does not leave in a pack inside compressed data."""

import base64
import bz2
import gzip
import io
import lzma
import tarfile
import zipfile
import zlib

import pytest

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.secrets import Secrets
from rubylab_tui.core.files.git_commands import make_bare_repository, run_git
from rubylab_tui.core.lab.packs import file_search
from rubylab_tui.core.lab.packs.file_search import reason_to_withhold
from tests.support.bench import case, run
from tests.support.environments import ON_SHOP, SHOP, caller, calling, sqlite_file, take
from tests.support.packs import content_of

SECRET = b"plum-71-harbour-Zq9"
FILLER = b"Some words that compress well. " * 40


def zipped(content, method=zipfile.ZIP_DEFLATED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as archive:
        archive.writestr("first", FILLER)
        archive.writestr("second", content)
    return file.getvalue()


def tarred(content):
    file = io.BytesIO()
    member = tarfile.TarInfo("inner")
    member.size = len(content)
    with tarfile.open(fileobj=file, mode="w:gz") as archive:
        archive.addfile(member, io.BytesIO(content))
    return file.getvalue()


def pdf(stream):
    return b"%PDF-1.4\nstream\nx^ plain\nendstream\nstream\r\n" + stream + b"\nendstream\n%%EOF"


def bundle(folder, content, object_format="sha1"):
    """Returns a git bundle in which only the first of two commits has the content."""
    make_bare_repository(folder, object_format)
    commit = b"commit refs/heads/main\ncommitter A <a@example.com> 1 +0000\ndata 0\nM 644 inline notes\ndata %d\n%s\n"
    run_git(folder, "fast-import", stdin=b"".join(commit % (len(each), each) for each in (content, FILLER)))
    return run_git(folder, "bundle", "create", "-", "HEAD", "--branches")


def reason(content):
    secrets = Secrets()
    secrets.add_key(SECRET.decode())
    return reason_to_withhold([content], secrets)


FORMATS = {
    "zip": zipped,
    "gzip in two parts": lambda text: gzip.compress(FILLER) + gzip.compress(text),
    "bzip2": bz2.compress,
    "xz": lzma.compress,
    "zip in tar.gz": lambda text: tarred(zipped(text)),
    "across two pieces": lambda text: zlib.compress(bytes(2**20 - len(FILLER) - 9) + text),
    "document": lambda text: zipped(text.replace(b"-71", b"</w:t></w:r><w:r><w:t>-71")),
    "pdf": lambda text: pdf(zlib.compress(text.replace(b"-71", b")-20(-71"))),
    "pdf in ascii85": lambda text: pdf(base64.a85encode(zlib.compress(text), wrapcol=70) + b"~>"),
    "loose git object": lambda text: zlib.compress(b"blob 1\0" + gzip.compress(text)),
}


@pytest.mark.parametrize("name", FORMATS)
def test_a_secret_is_found_in_compressed_data(name):
    content = FORMATS[name](FILLER + SECRET)
    assert SECRET not in content
    assert reason(content) == "it holds a secret"
    assert reason(FORMATS[name](FILLER)) is None


@pytest.mark.parametrize("object_format", ["sha1", "sha256"])
def test_a_secret_is_found_in_a_bundles_history(tmp_path, object_format):
    assert reason(bundle(tmp_path / "a", FILLER + SECRET, object_format)) == "it holds a secret"
    assert reason(bundle(tmp_path / "b", b"harmless", object_format)) is None


def test_a_file_that_cannot_be_searched_to_its_end_is_withheld(monkeypatch):
    nested = FILLER
    for _ in range(file_search.MAX_DEPTH + 1):
        nested = gzip.compress(nested)
    assert "levels of compression" in reason(nested)
    for content in (zipped(FILLER)[:-30], gzip.compress(FILLER)[:-9], zipped(FILLER, zipfile.ZIP_BZIP2)):
        assert "cannot be searched" in reason(content)
    monkeypatch.setattr(file_search, "MAX_EXPANDED_BYTES", 10_000)
    assert "expands to more than" in reason(gzip.compress(bytes(20_000)))


async def test_an_archive_is_replaced_and_a_repository_is_refused(bench, lab, tmp_path):
    archive, document = zipped(FILLER + SECRET), FORMATS["pdf in ascii85"](FILLER + SECRET)
    bench.write("suites/bot/repo/book.xlsx", "").write_bytes(archive)
    bench.write("suites/bot/repo/text.pdf", "").write_bytes(document)
    bench.write("suites/bot/old.gitbundle", "").write_bytes(bundle(tmp_path / "git", FILLER + SECRET))
    bench.python_agent("def answer(message): return {'intent': message}")
    for files in ("repo", "old.gitbundle"):
        bench.suite([case("c0") | {"files": files}])
        await run(lab)
    await lab.packs.pack(2, tmp_path / "before")
    bench.write(".env", f"SHOP_API_KEY={SECRET.decode()}\n")
    assert (await lab.packs.pack(1, tmp_path / "pack")).notes == [
        f"The file repo/{name} was replaced by [hidden], because it holds a secret."
        for name in ("book.xlsx", "text.pdf")
    ]
    assert archive not in content_of(tmp_path / "pack")
    assert document not in content_of(tmp_path / "pack")
    with pytest.raises(RubyLabError, match="holds a secret") as refused:
        await lab.packs.pack(2, tmp_path / "refused")
    assert refused.value.where.startswith("old.gitbundle/.git/objects/")
    assert not (tmp_path / "refused").exists()


@pytest.mark.parametrize("value", [f"'m {SECRET.decode()}'", f"x'{gzip.compress(FILLER + SECRET).hex()}'"], ids=len)
async def test_a_slice_with_a_secret_is_refused(bench, lab, tmp_path, value):
    kind = "BLOB" if value.startswith("x") else "TEXT"
    # Parquet keeps a column's least and greatest values uncompressed, so the secret is neither.
    rows = f"({value}), (CAST(char(1) AS {kind})), (CAST('z' AS {kind})), (NULL)"
    take(bench, sqlite_file(tmp_path, f"{SHOP} CREATE TABLE hooks (body {kind}); INSERT INTO hooks VALUES {rows};"))
    caller(bench)
    bench.suite([calling("SELECT 1", expected_output="no")], ON_SHOP)
    await run(lab)
    bench.write(".env", f"SHOP_API_KEY={SECRET.decode()}\n")
    with pytest.raises(RubyLabError, match=r"the table hooks .* holds a secret"):
        await lab.packs.pack(1, tmp_path / "pack", with_environment=True)
    await lab.packs.pack(1, tmp_path / "pack")
