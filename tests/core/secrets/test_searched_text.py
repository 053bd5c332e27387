"""Skipping the text that was already searched never changes what is hidden."""

import random

from rubylab_tui.core.domain.searched_text import SearchedText
from rubylab_tui.core.domain.secrets import Secrets

KEY = "Zq8Lm2Xv7Rt4Np9Kd3Hs6Wb1"
PROMPT = "".join(f"Rule number {number} is to be kind. " for number in range(80))
PIECES = [
    *(". ", ", ", ".\n", "\n\n", "\n", " ", ":", "=", "password", "Bearer ", "api_key", "https://bob:", "@host"),
    *(KEY[:9], KEY[9:], "sk-", "Ab3dE6gH9jK2mN5pQ8sT1vW4", "PWD=/a/b", ";", "Server=", "-----BEGIN PRIVATE KEY-----"),
]


def with_key():
    secrets = Secrets()
    secrets.add_key(KEY)
    return secrets


def test_only_the_new_part_of_a_template_is_searched_again():
    searched = SearchedText()
    searched.remember(searched.what_is_new(f"{PROMPT}Dear Ann, hello. {PROMPT}")[1])
    new, _ = searched.what_is_new(f"{PROMPT}Dear Bob, hello. {PROMPT}")
    assert ("Dear Bob" in new, len(new) < 40) == (True, True)


def test_a_key_that_becomes_known_is_hidden_in_text_that_was_clean():
    secrets, text = Secrets(), f"{PROMPT}{KEY}. {PROMPT}"
    assert secrets.hide(text) == text
    secrets.add_key(KEY)
    assert KEY not in secrets.hide(text)


def test_the_same_is_hidden_as_by_a_search_that_remembers_nothing(monkeypatch):
    chance, secrets = random.Random(1), with_key()

    def text():
        return "".join(chance.choices(PIECES, k=chance.randint(1, 5)))

    values = [{"prompt": PROMPT + text(), text(): text(), "more": [text(), text()]} for _ in range(500)]
    hidden = [secrets.hide(value) for value in values]
    monkeypatch.setattr(SearchedText, "what_is_new", lambda self, text: (text, []))
    assert hidden == [secrets.hide(value) for value in values] != values
