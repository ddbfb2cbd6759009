"""Users' text on a terminal."""


def printable(text: str) -> str:
    """Control characters are spelled out, so that a name cannot move the cursor or start a line."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
