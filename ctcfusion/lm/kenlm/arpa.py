"""Reading an ARPA file, as a stream, into the bytes of a KenLM probing binary."""

import itertools
import os
import re
from collections import Counter, deque
from collections.abc import Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
from tqdm import tqdm
from xopen import xopen

from ctcfusion.jit.memory import BYTE_LANES
from ctcfusion.lm.kenlm import arpa_lines, filling
from ctcfusion.lm.kenlm.arpa_lines import Lines
from ctcfusion.lm.kenlm.layout import MAGIC, MAX_ORDER, Ngrams
from ctcfusion.lm.kenlm.probing_binary import CrowdedError, ProbingBinary, quote_line

_BLOCK = 1 << 19
_LONGEST_LINE = 1 << 24
_BEFORE, _COUNTS, _END = -2, 0, -1  # sections other than those of an order
_HEADING = re.compile(rb'\\(?:(data)\\|(end)\\|(\d{1,9})-grams:)[ \t,;"]*(?=[\r\n])', re.IGNORECASE)
_COUNT = re.compile(rb"ngram\s+(\d{1,9})\s*=\s*(\d{1,30})", re.IGNORECASE)
_IRSTLM = re.compile(rb"(\xef\xbb\xbf)?\s*([iq]ARPA|Q?blmt)\b")
_FAULTS = {
    arpa_lines.BAD_NUMBER: "has a weight that is NaN or no number",
    arpa_lines.BAD_FIELD_COUNT: "has too few or too many fields",
    arpa_lines.POSITIVE: "has a log probability above zero",
}


def read_arpa(path: Path) -> tuple[np.ndarray, bytes]:
    """The tables of a probing binary, and the word strings that follow them."""
    room = 1
    while True:
        try:
            with closing(_sections(path)) as sections:
                return _read(path, sections, room)
        except CrowdedError:
            room *= 2


def decompressed(path: Path) -> Iterator[bytes]:
    # Given a descriptor, xopen goes by the content and not by the file's name.
    with path.open("rb") as named, open(named.fileno(), "rb", closefd=False) as raw:
        size = os.fstat(raw.fileno()).st_size
        bar = tqdm(desc=f"Reading {path.name}", total=size, unit="B", unit_scale=True, delay=0.5, disable=None)
        try:
            with bar, xopen(raw, "rb", threads=0) as stream:
                while block := stream.read(_BLOCK):
                    bar.update(raw.tell() - bar.n)
                    yield block
        except EOFError as error:
            raise ValueError("it is truncated: its compressed data stops short") from error
        except Exception as error:  # each decompressor has errors of its own
            if getattr(error, "errno", None) or isinstance(error, MemoryError):
                raise
            raise ValueError(f"its compressed data is damaged ({error})") from error


def _blocks(path: Path) -> Iterator[bytes]:
    """The file in blocks of whole lines."""
    rest, has_lines = b"", False
    for block in decompressed(path):
        end = block.rfind(b"\n") + 1 or block.rfind(b"\r") + 1
        if end:
            yield b"".join([rest, memoryview(block)[:end]])
        rest, has_lines = block[end:] if end else rest + block, has_lines or end > 0
        if len(rest) > _LONGEST_LINE:
            raise ValueError("it is neither a KenLM binary nor ARPA text: it has no line breaks")
    # The broken last line of a truncated file would hide the real fault.
    if _HEADING.search(rest + b"\n") or not has_lines:
        yield rest + b"\n"


def _sections(path: Path) -> Generator[tuple[int, bytes]]:
    """Runs of lines, each with its section: an n-gram order, `_BEFORE`, `_COUNTS` or, last, `_END`."""
    section = _BEFORE
    for block in _blocks(path):
        start, at = 0, block.find(b"\\")
        while at >= 0:
            heading = _HEADING.match(block, at)
            if heading and _starts_line(block, at):
                yield section, block[start:at] + b"\n"
                start = heading.end()
                if heading[1] or section != _BEFORE:
                    section = _COUNTS if heading[1] else _END if heading[2] else int(heading[3])
                if section == _END:
                    yield _END, b""
                    return
            at = block.find(b"\\", at + 1)
        yield section, block[start:]


def _starts_line(block: bytes, at: int) -> bool:
    before = block[max(at - 256, 0) : at].rstrip(b" \t")
    return before in (b"", b"\xef\xbb\xbf") or before.endswith((b"\n", b"\r"))


def _read(path: Path, sections: Iterator[tuple[int, bytes]], room: int) -> tuple[np.ndarray, bytes]:
    counts, sections = _read_counts(sections)
    if sum(counts) > path.stat().st_size // 4:  # hardly possible even when compressed
        _check_counts(counts, _count_lines(path))
    binary = ProbingBinary(counts, room)
    found: Counter[int] = Counter()
    for lines, words in _parsed(sections, binary.model, len(counts)):
        found[lines.order] += lines.count
        if found[lines.order] > counts[lines.order - 1]:
            _check_counts(counts, _count_lines(path))
        binary.add(lines, words)
    _check_counts(counts, found)
    return binary.finish()


def _read_counts(sections: Iterator[tuple[int, bytes]]) -> tuple[list[int], Iterator[tuple[int, bytes]]]:
    start, declared, section = b"", {}, _BEFORE
    for section, text in sections:
        start = start or text[:64]
        if section == _COUNTS:
            declared.update({int(order): int(count) for order, count in _COUNT.findall(text)})
        elif section != _BEFORE:
            sections = itertools.chain([(section, text)], sections)
            break
    if section == _BEFORE or _IRSTLM.match(start):
        raise ValueError(_what_else(start))
    if section == _COUNTS:
        raise ValueError("it is truncated: it ends in its header")
    if not declared.get(1) or sorted(declared) != list(range(1, len(declared) + 1)):
        raise ValueError(r"its \data\ header must give a count for each order, from 'ngram 1=...' on")
    if len(declared) > MAX_ORDER:
        raise ValueError(f"its order is {len(declared)}, and the limit is {MAX_ORDER}")
    return [declared[order] for order in sorted(declared)], sections


def _what_else(start: bytes) -> str:
    if _IRSTLM.match(start):
        return "it is in one of IRSTLM's own formats; turn it into ARPA with 'compile-lm --text=yes IN OUT'"
    if start.startswith(b"version https://git-lfs"):
        return "it is a Git LFS pointer and not the model; fetch that with 'git lfs pull'"
    if start.startswith(MAGIC):
        return "it is a compressed binary; decompress it, so that it can be memory-mapped"
    if start.startswith((b"\xff\xfe", b"\xfe\xff")):
        return "it is UTF-16 text; save it as UTF-8"
    if start.strip() and (MAGIC.startswith(start.strip()) or b"\\data\\".startswith(start.strip())):
        return "it is truncated: it ends in its header"
    return "it is neither a KenLM binary nor ARPA text: it has no \\data\\ line" if start.strip() else "it is empty"


def _count_lines(path: Path) -> Counter[int]:
    found: Counter[int] = Counter()
    for section, text in _sections(path):
        found[section] += sum(line.lstrip()[:1] not in b"#" for line in text.splitlines())
    if _END not in found:
        raise ValueError("it is truncated: it has no \\end\\ line")
    return found


def _check_counts(counts: list[int], found: Counter[int]) -> None:
    for order, count in enumerate(counts, 1):
        if found[order] != count:
            raise ValueError(f"its header counts {count:,} {order}-grams, but its body has {found[order]:,}")


def _parsed(sections: Iterator[tuple[int, bytes]], model: Ngrams, top_order: int) -> Iterator[tuple[Lines, np.ndarray]]:
    """Parsed lines with their word ids, in order. Other threads parse while the caller fills the tables."""
    pending: deque[Future] = deque()
    previous = 1
    with ThreadPoolExecutor(2) as pool:
        for order, text in sections:
            if order == _END:
                break
            if not previous <= order <= top_order:
                raise ValueError(f"its section of {order}-grams is out of order or missing from its header")
            while pending and (len(pending) > 3 or order != previous):
                yield pending.popleft().result()
            pending.append(pool.submit(_parse, text, order, model))
            previous = order
        else:
            raise ValueError("it is truncated: it has no \\end\\ line")
        yield from (future.result() for future in pending)


def _parse(text: bytes, order: int, model: Ngrams) -> tuple[Lines, np.ndarray]:
    most = len(text) // (2 * order + 2) + 1
    lines = Lines(text=np.frombuffer(text + bytes(BYTE_LANES), np.uint8), size=len(text), order=order)
    lines.probabilities, lines.backoffs = np.empty((2, most), np.float32)
    lines.starts, lines.ends = np.empty((2, most), np.int32)
    lines.hashes = np.empty(most * order, np.uint64)
    if outcome := arpa_lines.parse_lines(lines):
        raise ValueError(f"the {order}-gram line {quote_line(lines, lines.line_start)} {_FAULTS[outcome]}")
    words = np.empty(lines.count * order, np.int32)
    if order > 1 and (line := filling.number_words(model, lines, words)) != filling.FILLED:
        raise ValueError(f"the {order}-gram {quote_line(lines, lines.starts[line])} has a word with no 1-gram")
    return lines, words
