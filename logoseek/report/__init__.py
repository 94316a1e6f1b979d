"""Evidence for people: overlays of aligned marks, and a report in one HTML file."""

from logoseek.report.document import Finding, duplicates_report, find_report, search_report, search_settings
from logoseek.report.overlay import overlay

__all__ = ["Finding", "duplicates_report", "find_report", "overlay", "search_report", "search_settings"]
