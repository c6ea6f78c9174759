"""Reads the records of a FASTQ file. Their qualities are only counted."""

from collections.abc import Iterator

from streamlang.app import InputFile

from .letters import why_not_a_sequence
from .lines import Block, numbered, trimmed


def fastq_records(file: InputFile, blocks: Iterator[Block]) -> Iterator[tuple[int, bytes, bytes]]:
    """Each record's line number, header and letters.

    Letters and qualities may be wrapped, so a record ends where its qualities are enough.
    """
    lines = numbered(blocks)
    for start, header in lines:
        if not (header := trimmed(header)):
            continue
        if not header.startswith(b"@"):
            raise file.error("expected a FASTQ header ('@name')", start)
        parts = []
        for line, text in lines:
            if text.isalpha():
                parts.append(text)
            elif (text := trimmed(text)).startswith(b"+"):
                break
            elif text.startswith(b"@"):
                raise file.error("this record has no '+' line", start)
            elif problem := why_not_a_sequence(letters := b"".join(text.split())):
                raise file.error(problem, line)
            else:
                parts.append(letters)
        else:
            raise file.error("this record has no '+' line; the file is cut short", start)
        body, qualities = b"".join(parts), 0
        while qualities < len(body) and (following := next(lines, None)):
            qualities += len(following[1].strip())
        if qualities != len(body):
            raise file.error(f"this record's qualities do not match its {len(body)} letters", start)
        yield start, header[1:], body
