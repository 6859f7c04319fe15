"""Reading an ARPA file, as a stream, into the bytes of a KenLM probing binary."""

import codecs
import itertools
import re
from collections import Counter, deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np

from ctcfusion.jit.memory import BYTE_LANES
from ctcfusion.lm.kenlm import arpa_lines, filling
from ctcfusion.lm.kenlm.arpa_lines import Lines
from ctcfusion.lm.kenlm.arpa_sections import BEFORE, COUNTS, END, read_sections
from ctcfusion.lm.kenlm.layout import MAGIC, MAX_ORDER, Ngrams
from ctcfusion.lm.kenlm.probing_binary import CrowdedError, ProbingBinary, quote_line

_COUNT = re.compile(rb"ngram\s+(\d{1,9})\s*=\s*(\d{1,30})", re.IGNORECASE)
_IRSTLM = re.compile(rb"(\xef\xbb\xbf)?\s*([iq]ARPA|Q?blmt)\b")
_PARSING_THREADS = 2  # more would only wait for the one that fills the tables
_BLOCKS_AHEAD = 3  # one for each thread, and one in waiting
_LEAST_BYTES_PER_NGRAM = 4  # fewer are hardly possible, even when compressed
_NO_END = "it is truncated: it has no \\end\\ line"
_ENDS_IN_HEADER = "it is truncated: it ends in its header"
_FAULTS = {
    arpa_lines.BAD_NUMBER: "has a weight that is NaN or no number",
    arpa_lines.BAD_FIELD_COUNT: "has too few or too many fields",
    arpa_lines.POSITIVE: "has a log probability above zero",
}


def read_arpa(path: Path) -> tuple[np.ndarray, bytes]:
    """Read ARPA into the tables of a probing binary, and the word strings that follow them."""
    room = 1
    while True:
        try:
            with closing(read_sections(path)) as sections:
                return _read(path, sections, room)
        except CrowdedError:
            room *= 2


def _read(path: Path, sections: Iterator[tuple[int, bytes]], room: int) -> tuple[np.ndarray, bytes]:
    counts, sections = _read_counts(sections)
    if sum(counts) > path.stat().st_size // _LEAST_BYTES_PER_NGRAM:  # before that much memory is taken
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
    start = b""
    declared = {}
    section = BEFORE
    for section, text in sections:
        start = start or text[:64]
        if section == COUNTS:
            declared.update({int(order): int(count) for order, count in _COUNT.findall(text)})
        elif section != BEFORE:
            sections = itertools.chain([(section, text)], sections)
            break
    if section == BEFORE or _IRSTLM.match(start):
        raise ValueError(_what_else(start))
    if section == COUNTS:
        raise ValueError(_ENDS_IN_HEADER)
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
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "it is UTF-16 text; save it as UTF-8"
    if start.strip() and (MAGIC.startswith(start.strip()) or b"\\data\\".startswith(start.strip())):
        return _ENDS_IN_HEADER
    return "it is neither a KenLM binary nor ARPA text: it has no \\data\\ line" if start.strip() else "it is empty"


def _count_lines(path: Path) -> Counter[int]:
    found: Counter[int] = Counter()
    for section, text in read_sections(path):
        found[section] += sum(line.lstrip()[:1] not in b"#" for line in text.splitlines())
    if END not in found:
        raise ValueError(_NO_END)
    return found


def _check_counts(counts: list[int], found: Counter[int]) -> None:
    for order, count in enumerate(counts, 1):
        if found[order] != count:
            raise ValueError(f"its header counts {count:,} {order}-grams, but its body has {found[order]:,}")


def _parsed(sections: Iterator[tuple[int, bytes]], model: Ngrams, top_order: int) -> Iterator[tuple[Lines, np.ndarray]]:
    """Yield parsed lines with their word ids, in order. Other threads parse while the caller fills the tables."""
    pending: deque[Future] = deque()
    previous = 1
    with ThreadPoolExecutor(_PARSING_THREADS) as pool:
        for order, text in sections:
            if order == END:
                break
            if not previous <= order <= top_order:
                raise ValueError(f"its section of {order}-grams is out of order or missing from its header")
            while pending and (len(pending) > _BLOCKS_AHEAD or order != previous):
                yield pending.popleft().result()
            pending.append(pool.submit(_parse, text, order, model))
            previous = order
        else:
            raise ValueError(_NO_END)
        yield from (future.result() for future in pending)


def _parse(text: bytes, order: int, model: Ngrams) -> tuple[Lines, np.ndarray]:
    most = len(text) // (2 * order + 2) + 1  # lines: each field takes two bytes or more
    lines = Lines(text=np.frombuffer(text + bytes(BYTE_LANES), np.uint8), size=len(text), order=order)
    lines.probabilities = np.empty(most, np.float32)
    lines.backoffs = np.empty(most, np.float32)
    lines.starts = np.empty(most, np.int32)
    lines.ends = np.empty(most, np.int32)
    lines.hashes = np.empty(most * order, np.uint64)
    if outcome := arpa_lines.parse_lines(lines):
        raise ValueError(f"the {order}-gram line {quote_line(lines, lines.line_start)} {_FAULTS[outcome]}")
    words = np.empty(lines.count * order, np.int32)
    if order > 1 and (line := filling.number_words(model, lines, words)) != filling.FILLED:
        raise ValueError(f"the {order}-gram {quote_line(lines, lines.starts[line])} has a word with no 1-gram")
    return lines, words
