"""The images and PDFs that a case gives to the agent."""

import re
from collections.abc import Sequence

from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.values import Json

PDF = "application/pdf"
HEAD_BYTES = 16
"""How much of the start of a file `media_type_of` needs."""

_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"(?s)RIFF.{4}WEBP",
    PDF: rb"%PDF-",
}


@immutable(kw_only=True)
class Attachment:
    """An image or a PDF, identified by its content. A run keeps the content as the blob named `hash`."""

    name: str
    """The file's name in the trial's folder."""
    hash: str
    media_type: str
    size: int

    @property
    def is_pdf(self) -> bool:
        return self.media_type == PDF

    @property
    def pdf_name(self) -> str:
        """The name under which a model is sent a PDF. It ends in `.pdf`, since a server may go by the name."""
        return self.name if self.name.lower().endswith(".pdf") else f"{self.name}.pdf"

    @property
    def label(self) -> str:
        """The file's name, type and size, such as `0017.png (image/png, 2.1 MB)`."""
        return f"{self.name} ({self.media_type}, {size_text(self.size)})"

    @property
    def reference(self) -> str:
        """The text that stands for the file's base64 content in a trace."""
        return f"<attachment {self.label} sha256:{self.hash}>"


def media_type_of(head: bytes) -> str | None:
    """Recognises an image or a PDF by the first bytes of its file. Returns None for anything else."""
    return next((kind for kind, signature in _SIGNATURES.items() if re.match(signature, head)), None)


def hashes_of(attachments: Sequence[Attachment]) -> list[str]:
    return [each.hash for each in attachments]


def with_hashes(case_input: Json, attachments: Sequence[Attachment]) -> Json:
    """Returns a value that identifies an input together with the contents of its attachments, if it has any."""
    return [case_input, hashes_of(attachments)] if attachments else case_input


def size_text(size: int) -> str:
    """Writes a number of bytes in the unit that suits it."""
    if size < 2**10:
        return f"{size} bytes"
    if size >= 2**30:
        return f"{round(size / 2**30, 2):g} GB"
    return f"{size / 2**10:.0f} KB" if size < 2**20 else f"{round(size / 2**20, 2):g} MB"
