"""Pair marks with files by their content, across renames, moves and links."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

from logoseek.indexer.decode import may_have_pages
from logoseek.ingest.fingerprints import Fingerprints
from logoseek.ingest.ledger import Entry, Ledger
from logoseek.ingest.walk import File, Listing, is_gone


def supply_digests(ledger: Ledger, listing: Listing, fingerprints: Fingerprints) -> None:
    """`Index.add` records no digest, so find the content of its marks by their pictures: at their paths, or nearby."""
    files, inside = listing.files, tuple(os.path.join(folder, "") for folder in listing.folders)
    entries = [entry for entry in ledger.by_id.values() if not entry.digest]
    entries = [entry for entry in entries if entry.path in files or entry.path.startswith(inside)]
    fingerprints.read((entry.path, entry.page) for entry in entries if entry.path in files)
    found = {entry: files[entry.path] for entry in entries if fingerprints.same(entry.id, (entry.path, entry.page))}
    if moved := [entry for entry in entries if entry not in found and not entry.superseded]:
        numbers, accounted = {entry.page for entry in moved}, {file.path for file in found.values()}
        unknown = [path for path, file in files.items() if path not in accounted and not _has_mark(ledger, file)]
        pages = [(path, page) for path in unknown for page in numbers if page == 0 or may_have_pages(path)]
        fingerprints.read(pages)
        alike = {(fingerprints.of_page[path, page], page): files[path] for path, page in pages}
        found |= {entry: file for entry in moved if (file := alike.get((fingerprints.of_mark(entry.id), entry.page)))}
    for entry, file in found.items():
        ledger.update(entry, digest=file.digest, stamp=file.stamp)


def follow_content(ledger: Ledger, files: Mapping[str, File]) -> dict[str, File]:
    """Move each mark whose content has left its path to a file that has that content and no mark for it.

    Returns, for each path that is one more link to a file, the file under the name that has or gets the marks.
    """
    unknown = [file for file in files.values() if not _has_mark(ledger, file)]
    if not unknown:
        return {}
    links = {file.path: os.path.realpath(file.path) for file in unknown if os.path.islink(file.path)}
    unknown.sort(key=lambda file: file.path in links)
    ledger.load(paths=links.values())
    inodes = {file.inode for file in unknown}
    names = {file.path: file for file in files.values() if file.inode in inodes}

    def file_at(path: str) -> File | None:
        if path not in files and path not in names:
            with suppress(OSError):
                names[path] = File.of(path, path, "/".join(path.split(os.sep)[-2:]), os.stat(path))
        return files.get(path) or names.get(path)

    def has_left(entry: Entry) -> bool:
        file = file_at(entry.path)
        if entry.superseded or file is None:
            return entry.superseded or is_gone(entry.path)
        return not entry.shows(file) and (file.digest is not None or not os.path.isfile(entry.path))

    for target in links.values():
        file_at(target)
    known = {file.identity for file in names.values() if _has_mark(ledger, file)}
    arrivals = [file for file in unknown if file.identity not in known]
    departed: dict[tuple[str | None, str], list[Entry]] = {}
    for entry in filter(has_left, ledger.with_content_of(arrivals)):
        departed.setdefault((entry.digest, entry.path), []).append(entry)
    moves = [(departed[key], file) for key, file in _nearest_pairs(list(departed), arrivals)]
    for entries, file in moves:
        for entry in entries:
            ledger.attach(entry, file)
    for entries, file in moves:
        overwritten = [entry for entry in ledger.at(file.path) if not entry.shows(file)]
        if not {entry.file_id for entry in entries} & {entry.file_id for entry in overwritten}:
            for entry in overwritten:
                ledger.update(entry, superseded=True)

    return _other_names(ledger, [file for file in unknown if not ledger.at(file.path)], names.values())


def _other_names(ledger: Ledger, unmarked: Sequence[File], names: Iterable[File]) -> dict[str, File]:
    """Marks stay with the name that they have, except that they leave a symbolic link for the file itself."""
    marked = sorted((file for file in names if ledger.at(file.path)), key=lambda file: not os.path.islink(file.path))
    chosen = {file.identity: file for file in marked}
    others = {}
    for file in unmarked:
        other = chosen.setdefault(file.identity, file)
        if other is file:
            continue
        entries = ledger.at(other.path)
        if os.path.islink(other.path) and not os.path.islink(file.path) and all(e.shows(file) for e in entries):
            for entry in entries:
                ledger.attach(entry, file)
            chosen[file.identity] = others[other.path] = file
        else:
            others[file.path] = other
    return others


def _has_mark(ledger: Ledger, file: File) -> bool:
    """Whether an earlier run gave the file's present content a mark. Only a run counts pages."""
    return any(e.pages and not e.superseded and e.shows(file) for e in ledger.by_path.get(file.path, ()))


def _nearest_pairs(
    departed: Sequence[tuple[str | None, str]], files: Sequence[File]
) -> Iterator[tuple[tuple[str | None, str], File]]:
    """Pair each digest and old path with a file of that digest. Among copies, the longest common ending wins."""

    def ending(path: str, steps: int) -> tuple[str, ...]:
        return tuple(path.split(os.sep)[::-1][:steps])

    deepest = max((path.count(os.sep) for _, path in departed), default=0)
    for steps in range(deepest + 1, -1, -1):
        if not departed:
            return
        waiting: dict[tuple[str | None, tuple[str, ...]], list[tuple[str | None, str]]] = {}
        for digest, path in reversed(departed):
            waiting.setdefault((digest, ending(path, steps)), []).append((digest, path))
        unpaired = []
        for file in files:
            if found := waiting.get((file.digest, ending(file.path, steps))):
                yield found.pop(), file
            else:
                unpaired.append(file)
        departed, files = [key for keys in waiting.values() for key in keys], unpaired
