"""A small collection of real marks, for the demo and for trying things out. See NOTICE.md beside this file."""

from pathlib import Path

FOLDER = Path(__file__).parent / "marks"
TABLE = Path(__file__).parent / "marks.csv"


def paths() -> list[Path]:
    """The sample's SVG files, in order of name. TABLE gives each one's id, brand and sector."""
    return sorted(FOLDER.glob("*.svg"))
