"""A text as word ids in a temporary file, with <s> before each sentence and </s> after it."""

import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator

import numpy as np

from ctcfusion.jit import Array, ReadOnly, Record, Struct, i4, i8, inline, int64, kernel, struct, u1, u8
from ctcfusion.jit.memory import BYTE_LANES
from ctcfusion.lm.kenlm.probing import hash_word
from ctcfusion.text.word_list import WordList, to_bytes

# The first word ids
UNKNOWN = 0
START = 1
END = 2

_FIRST_WORDS = "<unk> <s> </s>\n"
_SPACE, _LINE_END, _TAB, _RETURN = b" \n\t\r"
_FIRST_SIZE = 1 << 12


class ScratchFile:
    """Word ids on disk. The file has no name, so nothing is left of it however the process ends."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)

    def write(self, start: int, ids: np.ndarray) -> None:
        with self._lock:
            self._file.seek(ids.itemsize * start)
            self._file.write(ids.data)

    def read(self, start: int, end: int) -> np.ndarray:
        ids = np.empty(end - start, np.int32)
        with self._lock:
            self._file.seek(ids.itemsize * start)
            self._file.readinto(ids.data)
        return ids


class Slot(Record):
    key: u8
    count: i8
    word: i4


@struct
class Numbering(Struct):
    """Gives words their ids, in the order in which they first occur."""

    slots: Array[Slot]  # a hash table
    words: int
    strings: Array[u1]  # of the words, each followed by a zero
    string_size: int
    in_sentence: int
    position: int  # in the block
    ids: Array[i4]  # of the block
    size: int


@inline
def _find_slot(slots: Array[Slot], key: u8) -> Slot:
    mask = len(slots) - 1
    at = int64(key) & mask
    while slots[at].key != key and slots[at].key != 0:
        at = (at + 1) & mask
    return slots[at]


@inline
def _append(numbering: Numbering, word: int) -> None:
    numbering.ids[numbering.size] = word
    numbering.size += 1


@inline
def _add_word(numbering: Numbering, text: ReadOnly[u1], start: int, end: int) -> int:
    key = hash_word(text, start, end)
    slot = _find_slot(numbering.slots, key)
    if slot.key == 0:
        slot.key = key
        slot.word = numbering.words
        numbering.words += 1
        for at in range(start, end):
            numbering.strings[numbering.string_size + at - start] = text[at]
        numbering.string_size += end - start + 1
    slot.count += 1
    return slot.word


@inline
def _is_space(byte: int) -> bool:
    return byte <= _SPACE and (byte == _SPACE or byte == 0 or _TAB <= byte <= _RETURN)


@kernel
def _number_block(numbering: Numbering, text: ReadOnly[u1], size: int) -> bool:
    """Number a block's words, or return False if the hash table must grow first.

    <s> and </s> in the text end a sentence, as a line end does.
    """
    start = numbering.position
    while start < size:
        if 2 * numbering.words > len(numbering.slots):
            numbering.position = start
            return False
        end = start
        while not _is_space(text[end]):
            end += 1
        word = _add_word(numbering, text, start, end) if end > start else -1
        is_marker = START <= word <= END
        if word >= 0 and not is_marker:
            if not numbering.in_sentence:
                _append(numbering, START)
            numbering.in_sentence = True
            _append(numbering, word)
        if numbering.in_sentence and (is_marker or text[end] == _LINE_END):
            _append(numbering, END)
            numbering.in_sentence = False
        start = end + 1
    return True


@kernel
def _rehash(old: Array[Slot], numbering: Numbering) -> None:
    for at in range(len(old)):
        if old[at].key != 0:
            slot = _find_slot(numbering.slots, old[at].key)
            slot.key = old[at].key
            slot.count = old[at].count
            slot.word = old[at].word


def _number(numbering: Numbering, block: str) -> np.ndarray:
    data = to_bytes(block)
    text = np.frombuffer(data + bytes(BYTE_LANES), np.uint8)
    if len(numbering.strings) <= numbering.string_size + len(data):
        numbering.reserve("strings", 2 * (numbering.string_size + len(text)))
    numbering.ids = np.empty(2 * len(text), np.int32)
    numbering.position = 0
    numbering.size = 0
    while not _number_block(numbering, text, len(data)):
        old = numbering.slots
        numbering.slots = Slot.zeros(2 * len(old))
        _rehash(old, numbering)
    return numbering.ids[: numbering.size]


class Corpus:
    """A text as word ids. `counts` and `hashes` are indexed by word id, as `words` is."""

    def __init__(self, blocks: Iterable[str]) -> None:
        numbering = Numbering(slots=Slot.zeros(_FIRST_SIZE), strings=np.zeros(0, np.uint8))
        _number(numbering, _FIRST_WORDS)
        numbering.slots["count"] = 0
        self._file = ScratchFile()
        self.size = 0
        sentences = 0
        for block in blocks:
            ids = _number(numbering, block)
            self._file.write(self.size, ids)
            self.size += len(ids)
            sentences += int(np.count_nonzero(ids == END))
        slots = numbering.slots[numbering.slots["key"] != 0]
        slots = slots[np.argsort(slots["word"])]
        self.words = WordList.from_terminated(numbering.strings[: numbering.string_size].tobytes())
        self.hashes = slots["key"].copy()
        self.counts = slots["count"].copy()
        self.counts[[START, END]] = sentences
        self._new_ids: np.ndarray | None = None

    def put_first(self, is_chosen: np.ndarray) -> None:
        """Renumber the words so that the chosen ones have the lowest ids."""
        old_ids = np.argsort(~is_chosen, kind="stable")
        if not is_chosen.all():
            strings = self.words.strings()
            self.words = WordList.from_strings(strings[word] for word in old_ids.tolist())
            self.hashes = self.hashes[old_ids]
            self.counts = self.counts[old_ids]
            self._new_ids = np.argsort(old_ids).astype(np.int32)

    def chunks(self, size: int, history: int) -> Iterator[np.ndarray]:
        """Yield all the ids, `size` at a time. Each chunk starts with the `history` ids before it."""
        for start in range(0, self.size, size):
            ids = self._file.read(max(start - history, 0), min(start + size, self.size))
            ids = ids if self._new_ids is None else self._new_ids[ids]
            yield ids if start >= history else np.append(np.full(history - start, START, np.int32), ids)
