"""The Mayo endoscopic subscore: its names, its colours, and how people write it."""

import re

GRADES = (0, 1, 2, 3)
NAMES = ("normal or inactive", "mild", "moderate", "severe")
# From calm to alarming, and from light to dark: the order survives colour blindness and a grey printer.
COLOURS = ("#b5e8d5", "#f2b84b", "#dc6229", "#86102a")
INKS = ("#111111", "#111111", "#111111", "#ffffff")  # text on those colours
NOTICE = "For research use only. Not a medical device."

_WRITTEN = re.compile(
    r"(?:(?:mes|mayo|grade|score)[\s_:-]*)*([0-3])(?:[.,](0+|50*)|\s*(?:[-/_\u2013]|to|or)\s*([0-3]))?"
)


def parse_grade(text: str) -> float | None:
    """2.0 for "2", "MES 2" or "2,0"; 1.5 for "1-2" or "1.5"; None for anything else."""
    if not (match := _WRITTEN.fullmatch(text.strip().casefold())):
        return None
    low, decimals, high = match.groups()
    if high and int(high) != int(low) + 1:
        return None
    grade = int(low) + (0.5 if high or (decimals or "").startswith("5") else 0.0)
    return grade if grade <= 3 else None
