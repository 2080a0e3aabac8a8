"""When two sentences are the same."""

import unicodedata


def canonical(text: str) -> str:
    """NFC with single spaces: what differs only in these reads alike."""
    return unicodedata.normalize("NFC", " ".join(text.split()))
