"""Folders and metadata tables into an index, and an index out to files."""

from logoseek.ingest.add import add_files
from logoseek.ingest.export import export
from logoseek.ingest.queries import Answer, find_files, search_files
from logoseek.ingest.report import Notice, Report
from logoseek.ingest.table import Row, Table, read_table

__all__ = [
    "Answer",
    "Notice",
    "Report",
    "Row",
    "Table",
    "add_files",
    "export",
    "find_files",
    "read_table",
    "search_files",
]
