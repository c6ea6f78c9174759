"""Reads files as people save them: compressed or not, in any common encoding, with any line end."""

import codecs
import contextlib
import io
import os
import stat
import sys
import zlib
from collections.abc import Generator, Iterator
from typing import IO, Any

import numpy as np

from ..errors import InputError

_BLOCK = 1 << 20
_OTHER_ARCHIVES = {b"\x28\xb5\x2f\xfd": "zstd", b"PK\x03\x04": "zip"}


class InputFile:
    """A path, or `-` for standard input. It can be read once, after any number of `head`s."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = os.fspath(path)
        self.name = "standard input" if self._path == "-" else self._path
        self._size = self._consumed = 0
        self._unread = self._read()
        self._head: bytes | None = None

    @property
    def fraction_read(self) -> float | None:
        """How far reading has come, or None if the size is unknown."""
        return self._consumed / self._size if self._size else None

    def error(self, problem: str, line: int | None = None) -> InputError:
        return InputError(f"{self.name}{f':{line}' if line else ''}: {problem}")

    def head(self) -> bytes:
        """The first megabyte of `blocks`, by which to tell what kind of file this is."""
        if self._head is None:
            self._head = next(self._unread, b"")
        return self._head

    def blocks(self) -> Iterator[bytes]:
        """The bytes, decompressed if they are gzip, bzip2 or xz."""
        with contextlib.closing(self._unread):
            if self.head():
                yield self.head()
            yield from self._unread

    def _read(self) -> Generator[bytes, None, None]:
        try:
            with self._open() as raw:
                status = os.fstat(raw.fileno()) if self._path != "-" else None
                self._size = status.st_size if status and stat.S_ISREG(status.st_mode) else 0
                source = self._decompressed(raw)
                while block := source.read(_BLOCK):
                    self._consumed = raw.tell() if self._size else 0
                    yield block
        except EOFError:
            raise self.error("the compressed data ends early; the file is cut short") from None
        except _read_errors() as error:
            reason = getattr(error, "strerror", None) or f"the compressed data is damaged ({error})"
            raise self.error(reason) from None

    def _open(self) -> contextlib.AbstractContextManager[IO[bytes]]:
        if self._path == "-":
            return contextlib.nullcontext(sys.stdin.buffer)
        return open(self._path, "rb")

    def _decompressed(self, raw: IO[bytes]) -> Any:
        start = raw.read(10)
        whole = io.BufferedReader(_Rejoined(start, raw))
        if start.startswith(b"\x1f\x8b"):
            import gzip

            return gzip.GzipFile(fileobj=whole)
        if start.startswith(b"BZh") and start[4:] == b"1AY&SY":
            import bz2

            return bz2.BZ2File(whole)
        if start.startswith(b"\xfd7zXZ"):
            import lzma

            return lzma.LZMAFile(whole)
        if kind := _OTHER_ARCHIVES.get(start[:4]):
            raise self.error(f"this is a {kind} file; unpack it, or compress it with gzip")
        return whole

    def text(self) -> Iterator[tuple[int, bytes]]:
        """Blocks of whole lines in UTF-8, each ending in LF, with the number of the first line."""
        number = 1
        unfinished: list[bytes] = []
        for block in self._unified():
            if (nul := block.find(b"\0")) >= 0:
                raise self.error("this is not a text file", number + block.count(b"\n", 0, nul))
            end = block.rfind(b"\n") + 1
            if end:
                lines = b"".join([*unfinished, block[:end]])
                yield number, lines
                number, unfinished = number + _count_lines(lines), []
            unfinished.append(block[end:])
        if last := b"".join(unfinished).rstrip(b"\x1a"):  # DOS ends files with Ctrl-Z
            yield number, last + b"\n"

    def lines(self) -> Iterator[tuple[int, bytes]]:
        """Each line's number, and the line without its end."""
        for first, block in self.text():
            yield from enumerate(block[:-1].split(b"\n"), first)

    def _unified(self) -> Iterator[bytes]:
        decoder, after_return = None, False
        for count, block in enumerate(self.blocks()):
            if not count:
                encoding = _wide_encoding(block)
                decoder = encoding and codecs.getincrementaldecoder(encoding)("replace")
            if decoder:
                block = decoder.decode(block).encode()
            if not count:
                block = block.removeprefix(codecs.BOM_UTF8)
            if after_return:
                block = block.removeprefix(b"\n")
            after_return = block.endswith(b"\r")
            yield block.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in block else block


def _count_lines(text: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n")))  # quicker than count


def _wide_encoding(start: bytes) -> str | None:
    if start.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    return "utf-16" if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else None


def _read_errors() -> tuple[type[Exception], ...]:
    lzma = sys.modules.get("lzma")
    return OSError, zlib.error, lzma.LZMAError if lzma else OSError


class _Rejoined(io.RawIOBase):
    """A stream with its first bytes put back, since a pipe cannot be rewound."""

    def __init__(self, start: bytes, rest: IO[bytes]) -> None:
        self._start, self._rest = start, rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._start[: len(buffer)] or self._rest.read(len(buffer))
        self._start = self._start[len(buffer) :]
        buffer[: len(data)] = data
        return len(data)
