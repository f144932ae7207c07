"""Files at a location: an absolute path on a shared file system, or a URL that fsspec opens."""

import contextlib
import errno
import itertools
import os
import re
import shutil
import stat
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from . import JobError

_URL = re.compile(r"[a-z][a-z0-9+.-]+://")
_REQUESTS_AT_ONCE = 32

_Item = TypeVar("_Item")
_Answer = TypeVar("_Answer")


@dataclass(frozen=True, slots=True)
class File:
    location: str
    size: int
    # Its real path, if a symbolic link below the directory leads to it.
    linked_to: str | None = None


def locate(name: str) -> str:
    """The location of a path or URL as the user gave it. Executors work in other directories."""
    if name == "-":
        raise JobError("standard input and output cannot be used on a cluster; name a file")
    name = name.removeprefix("file://")
    return name.rstrip("/") if is_url(name) else str(Path(name).absolute())


def overlapped(request: Callable[[_Item], _Answer], items: Iterable[_Item]) -> Iterator[_Answer]:
    """Like `map`, with several requests under way, since a store is slow to answer each."""
    rest = iter(items)
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
        # `pool.map` would take millions of items in before it gave one answer.
        while some := list(itertools.islice(rest, 32 * _REQUESTS_AT_ONCE)):
            yield from pool.map(request, some)


def find(location: str, ours: Collection[str]) -> list[File]:
    """The file itself, or those below a directory in the order of a flat merge, without `ours`."""
    if is_url(location):
        return _find_objects(location, ours)
    status = Path(location).stat()
    if stat.S_ISREG(status.st_mode):
        return [File(location, status.st_size)]
    left_out = {_identity(path.stat()) for path in map(Path, ours) if path.exists()}
    return sorted(
        _walk(location, {_identity(status), *left_out}, is_linked=False), key=lambda file: os.fsencode(file.location)
    )


def read(location: str) -> bytes:
    if not is_url(location):
        return Path(location).read_bytes()
    with _store(location) as store:
        return bytes(store.cat_file(location))


def fetch(location: str, local: Path) -> None:
    """Makes `local` stand for the file at `location`."""
    if is_url(location):
        with _store(location) as store:
            store.get_file(location, str(local))
    else:
        local.symlink_to(location)


def write(location: str, content: bytes) -> None:
    """Replaces a file in one step."""
    if is_url(location):
        with _store(location) as store:
            store.pipe_file(location, content)
    else:
        temporary = Path(location).with_name(f".profweld-{uuid.uuid4().hex}.tmp")
        temporary.write_bytes(content)
        temporary.replace(location)


def publish(local: Path, url: str) -> None:
    """An object store shows only finished uploads, so the file appears whole or not at all."""
    with _store(url) as store:
        store.put_file(str(local), url)


def fetch_if_present(url: str, local: Path) -> None:
    # A role that may not list the whole bucket is told "access denied" for a missing object.
    with _store(url) as store, contextlib.suppress(FileNotFoundError, PermissionError):
        store.get_file(url, str(local))


@contextlib.contextmanager
def temporary_directory(parent: str) -> Iterator[str]:
    """A new directory in `parent`, which is removed with all that it holds."""
    location = f"{parent}/.profweld-{uuid.uuid4().hex}"
    if is_url(location):
        with _store(parent) as store:
            _prepare_folder(store, location)
        try:
            yield location
        finally:
            _remove_folder(location)
    else:
        Path(location).mkdir()
        try:
            yield location
        finally:
            # A task that Spark has given up on may still be writing there.
            shutil.rmtree(location, ignore_errors=True)


def files_in(directory: str) -> set[str]:
    """The locations of the files directly in a directory.

    A role that may list only its own prefix is told "access denied" for a missing object, so it must list to find out.
    """
    if not is_url(directory):
        return {str(path) for path in Path(directory).iterdir()}
    with _store(directory) as store:
        return {f"{directory}/{name.rpartition('/')[2]}" for name in store.find(directory)}


def parent_of(location: str) -> str:
    return location.rpartition("/")[0]


def is_url(location: str) -> bool:
    return _URL.match(location) is not None


def _identity(status: os.stat_result) -> tuple[int, int]:
    return status.st_dev, status.st_ino


def _walk(directory: str, left_out: set[tuple[int, int]], *, is_linked: bool) -> Iterator[File]:
    """Follows links, but not into a directory that it is already in."""
    with os.scandir(directory) as listing:
        entries = list(listing)
    for entry in entries:
        if entry.name.startswith(".profweld-") or not (entry.is_file() or entry.is_dir()):
            continue
        status = entry.stat()
        if _identity(status) in left_out:
            continue
        leads_through_link = is_linked or entry.is_symlink()
        if entry.is_dir():
            yield from _walk(entry.path, {_identity(status), *left_out}, is_linked=leads_through_link)
        else:
            yield File(entry.path, status.st_size, os.path.realpath(entry.path) if leads_through_link else None)


@contextlib.contextmanager
def _store(url: str) -> Iterator[Any]:
    """The store of `url`. Each has its own exceptions, for a lack of credentials or of a server."""
    store = _open_store(url)
    try:
        yield store
    except FileNotFoundError as error:
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), url) from error
    except Exception as error:
        raise JobError(f"{url}: {error}") from error


def _open_store(url: str) -> Any:
    try:
        # Jobs on a shared file system do without it.
        import fsspec  # type: ignore[import-untyped]

        # Without the key, in which fsspec would take `::` for a chain of stores.
        bucket = "/".join(url.split("/")[:3])
        # Other processes write what this one reads, so a cached listing would mislead.
        return fsspec.core.url_to_fs(bucket, use_listings_cache=False)[0]
    except (ImportError, ValueError) as error:
        raise JobError(f"{url}: URLs need fsspec and its package for the store: {error}") from error


def _prepare_folder(store: Any, url: str) -> None:
    """Makes sure that files can be written below `url`, with no rights beyond it.

    An object store needs no folder, and `mkdir` there looks at the whole bucket. So a write is tried first.
    """
    try:
        store.pipe_file(f"{url}/started", b"")
    except FileNotFoundError:
        # With its parents, s3fs would make the bucket of a mistyped URL.
        store.mkdir(url, create_parents=False)
        store.pipe_file(f"{url}/started", b"")


def _remove_folder(url: str) -> None:
    """`rm` would take the path for a pattern, and list all that lies above the first bracket in it."""
    files = files_in(url)
    with _store(url) as store:
        list(overlapped(store.rm_file, files))
        # Only a store with real folders has one left.
        with contextlib.suppress(OSError, ValueError):
            store.rmdir(url)


def _find_objects(url: str, ours: Collection[str]) -> list[File]:
    with _store(url) as store:
        try:
            top = store.info(url)
            if top["type"] == "file" and top["size"]:
                return [File(url, top["size"])]
        except PermissionError:
            # No object has this very name, or we may not read it. The listing tells which.
            pass
        prefix = store._strip_protocol(url).rstrip("/")
        sizes = {name.removeprefix(prefix): entry["size"] for name, entry in store.find(url, detail=True).items()}
    # Tools mark a folder by an empty object, whose key is the folder's, bare or with a slash or Hadoop's suffix.
    folders = {name[: slash.start()] for name in sizes for slash in re.finditer("/", name)}
    files = []
    for name, size in sorted(sizes.items()):
        is_marker = name.endswith("/") or (size == 0 and (name in folders or name.endswith("_$folder$")))
        if not is_marker and "/.profweld-" not in name and url + name not in ours:
            files.append(File(url + name, size))
    return files
