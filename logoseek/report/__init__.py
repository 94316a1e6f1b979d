"""Evidence for people: overlays of aligned marks, and reports in one HTML file."""

from logoseek.report.document import duplicates_report, find_report, search_report, watch_report
from logoseek.report.finding import Cover, Finding
from logoseek.report.overlay import overlay
from logoseek.report.wording import search_settings

__all__ = [
    "Cover",
    "Finding",
    "duplicates_report",
    "find_report",
    "overlay",
    "search_report",
    "search_settings",
    "watch_report",
]
