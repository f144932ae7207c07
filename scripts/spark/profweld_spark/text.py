"""Input lists and response files, read as `profweld merge` reads them."""

import codecs
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from . import JobError

MAX_RESPONSE_DEPTH = 32

_WORD = re.compile(r"""(?:\\.?|"(?:\\.?|[^"\\])*"?|'(?:\\.?|[^'\\])*'?|[^\s"'\\])+""", re.DOTALL | re.ASCII)
_PART = re.compile(r"""(["'])((?:\\.?|(?!\1)[^\\])*)\1?|((?:\\.?|[^"'\\])+)""", re.DOTALL)


def decode(content: bytes) -> str:
    """Text without its byte-order mark. File names that are not UTF-8 keep their bytes."""
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return content.decode("utf-16", errors="replace")
    return os.fsdecode(content.removeprefix(codecs.BOM_UTF8))


def printable(name: str) -> str:
    """A file name for messages and JSON."""
    return os.fsencode(name).decode(errors="replace")


def list_entries(content: bytes) -> Iterator[str]:
    """The lines of an input list that are neither blank nor comments."""
    lines = (line.strip(" \t") for line in re.split(r"[\r\n]+", decode(content)))
    return (line for line in lines if line and not line.startswith("#"))


def expand_response_files(words: Iterable[str], depth: int = 0) -> Iterator[str]:
    """Replaces each `@FILE` with its words. Where there is no such file, the word stays."""
    for word in words:
        if not (word.startswith("@") and Path(word[1:]).is_file()):
            yield word
        elif depth == MAX_RESPONSE_DEPTH:
            raise JobError(f"{word[1:]}: response files name one another, or nest over {MAX_RESPONSE_DEPTH} deep")
        else:
            yield from expand_response_files(_split(decode(Path(word[1:]).read_bytes())), depth + 1)


def _split(text: str) -> Iterator[str]:
    """Quotes of either kind group, and a backslash escapes even inside them, unlike in a shell."""
    for word in _WORD.findall(text):
        unquoted = "".join(quoted or bare for _, quoted, bare in _PART.findall(word))
        if unquoted:
            yield re.sub(r"\\(.)", r"\1", unquoted, flags=re.DOTALL)
