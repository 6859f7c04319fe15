"""An ARPA file as runs of whole lines, each with the section that it is in."""

import codecs
import re
from collections.abc import Generator, Iterator
from pathlib import Path

from ctcfusion.files.compressed import decompressed

# Sections other than those of an order
BEFORE = -2  # any text before \data\
COUNTS = 0
END = -1

_LONGEST_INDENT = 256  # before a heading
_LONGEST_LINE = 1 << 24
_HEADING = re.compile(
    rb'\\(?:(?P<data>data)\\|(?P<end>end)\\|(?P<order>\d{1,9})-grams:)[ \t,;"]*(?=[\r\n])', re.IGNORECASE
)


def _blocks(path: Path) -> Iterator[bytes]:
    """Yield the file in blocks of whole lines."""
    rest = b""
    has_lines = False
    for block in decompressed(path):
        end = block.rfind(b"\n") + 1 or block.rfind(b"\r") + 1
        if end:
            yield b"".join([rest, memoryview(block)[:end]])
            rest = b""
            has_lines = True
        rest += block[end:]
        if len(rest) > _LONGEST_LINE:
            raise ValueError("it is neither a KenLM binary nor ARPA text: it has no line breaks")
    # The broken last line of a truncated file would hide the real fault.
    if _HEADING.search(rest + b"\n") or not has_lines:
        yield rest + b"\n"


def read_sections(path: Path) -> Generator[tuple[int, bytes]]:
    """Yield runs of lines, each with its section: an n-gram order, BEFORE, COUNTS or, last, END."""
    section = BEFORE
    for block in _blocks(path):
        start = 0
        at = block.find(b"\\")
        while at >= 0:
            heading = _HEADING.match(block, at)
            if heading and _starts_line(block, at):
                yield section, block[start:at] + b"\n"
                start = heading.end()
                if heading["data"]:
                    section = COUNTS
                elif section != BEFORE:
                    section = END if heading["end"] else int(heading["order"])
                if section == END:
                    yield END, b""
                    return
            at = block.find(b"\\", at + 1)
        yield section, block[start:]


def _starts_line(block: bytes, at: int) -> bool:
    before = block[max(at - _LONGEST_INDENT, 0) : at].rstrip(b" \t")
    return before in (b"", codecs.BOM_UTF8) or before.endswith((b"\n", b"\r"))
