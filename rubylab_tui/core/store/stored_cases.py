"""Reads many stored cases without holding their large values in memory."""

import json

from rubylab_tui.core.domain.suite import Case
from rubylab_tui.core.files.blobs import Blobs
from rubylab_tui.core.files.spill import Spill
from rubylab_tui.core.files.spilled_cases import kept_small


class StoredCases:
    """Decodes the cases of one query. The repeats of a case share one value."""

    def __init__(self, blobs: Blobs) -> None:
        self._blobs = blobs
        self._spill = Spill()
        self._by_hash: dict[str, Case] = {}

    def read(self, case_hash: str, body: str) -> Case:
        """Returns the case in a row of `documents`."""
        if case_hash not in self._by_hash:
            text = self._blobs.unpack(body)
            self._by_hash[case_hash] = kept_small(Case.from_json(json.loads(text)), len(text), self._spill)
        return self._by_hash[case_hash]
