"""Colours from Okabe and Ito's set, which colour-blind readers can tell apart."""

BLUE = "#2f86c5"
ORANGE = "#e0710b"
GREEN = "#009e73"
GREY = "#8b939f"


def rgba(colour: str, opacity: int = 255) -> list[int]:
    return [*bytes.fromhex(colour[1:]), opacity]
