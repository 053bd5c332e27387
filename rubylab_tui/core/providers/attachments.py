"""Puts the contents of attachments into requests, and says which attachments a server can take.

A request is built and traced with each attachment's `reference` where its base64 belongs. The base64 is put in only
as the request is encoded, so it is in no trace, and is in memory only while the request is under way.
"""

import asyncio
import base64
import re
from collections.abc import Iterable, Sequence

from rubylab_tui.core.domain.attachments import Attachment, size_text
from rubylab_tui.core.domain.attempt import Channel
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.provider import CHAT_API, MESSAGES_API, Dialect, Provider
from rubylab_tui.core.domain.values import Json, to_json
from rubylab_tui.core.files.blobs import Blobs

_HASH_IN_REFERENCE = re.compile(rb"sha256:([0-9a-f]{64})>")
_WITHOUT_PDFS = (Dialect.DEEPSEEK, Dialect.GROQ, Dialect.LLAMACPP, Dialect.OLLAMA, Dialect.VLLM)
# These take PDFs, but not through Chat Completions.
_WITHOUT_PDFS_IN_CHAT = (Dialect.XAI,)


@immutable
class _Limits:
    """The most bytes that one image, and all the attachments of one request, may have before they are encoded."""

    image: int
    total: int


# Anthropic's limits are 10 MB and 32 MB of base64, which is four characters for three bytes.
_ANTHROPIC_LIMITS = _Limits(image=10 * 2**20 * 3 // 4, total=32 * 2**20 * 3 // 4)
_OPENAI_LIMITS = _Limits(image=20 * 2**20, total=50 * 2**20)


def why_not_taken(provider: Provider, attachments: Sequence[Attachment]) -> str | None:
    """Says why the provider cannot take these attachments in one request, or returns None."""
    limits = _ANTHROPIC_LIMITS if provider.api == MESSAGES_API else _OPENAI_LIMITS
    lacks_pdfs = provider.dialect in _WITHOUT_PDFS or (
        provider.api == CHAT_API and provider.dialect in _WITHOUT_PDFS_IN_CHAT
    )
    for each in attachments:
        if each.is_pdf and lacks_pdfs:
            return f"{each.name} is a PDF, and '{provider.name}' takes only images"
        if not each.is_pdf and each.size > limits.image:
            most = size_text(limits.image)
            return f"{each.name} is {size_text(each.size)}, and the limit for an image at '{provider.name}' is {most}"
    if (total := sum(each.size for each in attachments)) > limits.total:
        most = size_text(limits.total)
        return f"they are {size_text(total)} together, and the limit for a request to '{provider.name}' is {most}"
    return None


def data_url(attachment: Attachment) -> str:
    return f"data:{attachment.media_type};base64,{attachment.reference}"


class RequestEncoder:
    """Encodes requests as JSON, with the contents of attachments in place of their references."""

    def __init__(self, blobs: Blobs | None) -> None:
        """`blobs` holds the contents. It may be None if no request will have an attachment."""
        self._blobs = blobs
        # The references as JSON writes them, by hash. One content can have several names.
        self._references: dict[bytes, set[bytes]] = {}

    def allow(self, attachments: Iterable[Attachment]) -> None:
        """Names attachments that requests may refer to. Any other text that looks like a reference stays text."""
        for each in attachments:
            self._references.setdefault(each.hash.encode(), set()).add(to_json(each.reference)[1:-1].encode())

    async def encode(self, request: Json, channel: Channel) -> bytes:
        content = to_json(request).encode()
        if not self._references:
            return content
        hashes = {
            reference: name.decode()
            for name in _HASH_IN_REFERENCE.findall(content)
            for reference in self._references.get(name, ())
        }
        if not hashes:
            return content
        with channel.off_clock():
            return await asyncio.to_thread(self._with_contents, content, hashes)

    def _with_contents(self, content: bytes, hashes: dict[bytes, str]) -> bytes:
        blobs = self._blobs
        assert blobs is not None
        references = b"|".join(map(re.escape, hashes))
        try:
            return re.sub(references, lambda found: base64.b64encode(blobs.read(hashes[found[0]])), content)
        except OSError as error:
            fix = "Start a new run. Copy the whole .rubylab folder when you move a workspace."
            raise RubyLabError(f"the run's copy of an attachment cannot be read: {error.strerror}", fix=fix) from None
