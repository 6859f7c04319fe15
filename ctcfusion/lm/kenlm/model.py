"""An n-gram model from a file: a memory-mapped KenLM binary, or ARPA text."""

import functools
import mmap
import os
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from ctcfusion.files.atomic import atomic_write
from ctcfusion.files.compressed import decompressed
from ctcfusion.lm.kenlm.layout import MAGIC, Header, locate
from ctcfusion.lm.kenlm.lookup import LOWEST_LOG10, UNKNOWN_WORD, Context, find_words, score_after
from ctcfusion.support.locks import LOADING, cached_property
from ctcfusion.text.word_list import WordList

_COMPRESSIONS = {".gz": "gz", ".bz2": "bz2", ".xz": "xz"}
# The usual ones, HTK's, and those of tools that change the case of all words
_SENTENCE_MARKS = (
    ("<s>", "</s>"),
    ("!ENTER", "!EXIT"),
    ("SENT-START", "SENT-END"),
    ("<S>", "</S>"),
    ("!enter", "!exit"),
)


class NgramState(bytes):
    """The words that an n-gram model remembers. It is opaque, and can be hashed and pickled."""

    __slots__ = ()

    def __repr__(self) -> str:
        return f"NgramState({np.frombuffer(self, Context.dtype)['word'].tolist()})"


class NgramModel:
    """Log10 scores from a KenLM binary in any layout, or from an ARPA file, compressed or not."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser().resolve()
        with open(Path(path).expanduser(), "rb") as file:
            self._stamp = _stamp(os.stat(file.name))  # on Windows, fstat gives another ctime
            try:
                self._open(file.fileno(), is_binary=file.read(len(MAGIC)) == MAGIC)
            except ValueError as error:
                raise ValueError(f"Cannot read the language model {path}: {error}") from error

    def _open(self, descriptor: int, is_binary: bool) -> None:
        if is_binary:
            data = np.frombuffer(mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ), np.uint8)
            strings = None
        else:
            with LOADING:
                from ctcfusion.lm.kenlm.arpa import read_arpa

            data, strings = read_arpa(self.path)
        self._is_binary = is_binary
        self._use(data, strings)

    def _use(self, data: np.ndarray, strings: bytes | None) -> None:
        header = Header.from_bytes(data)
        self.layout, end = locate(header, data)
        self._table_bytes = data[:end]
        self.order = max(order for order, count in enumerate(header.counts, 1) if count)
        self.counts = list(header.counts[: self.order])
        self.history_size = len(header.counts) - 1
        self.words: WordList | None = None
        if header.has_strings:
            self.words = WordList.from_terminated(strings or data[end:].tobytes())
            if len(self.words) < self.layout.words:
                raise ValueError("it is truncated, or its header's counts are wrong: words are missing")
            if len(self.words) > self.layout.words or self.words[UNKNOWN_WORD] != "<unk>":
                raise ValueError("its header's counts do not match its body")
        if np.isnan(self._unigram_weights()).any():
            raise ValueError("some of its weights are NaN")
        self.sentence_marks = next((own for own in _SENTENCE_MARKS if own[0] in self), _SENTENCE_MARKS[0])
        self.sentence_start, self.sentence_end = self.find(WordList.from_strings(self.sentence_marks)).tolist()
        self.unknown_score = max(-abs(float(self._unigram_weights()[UNKNOWN_WORD, 0])), LOWEST_LOG10)

    def _unigram_weights(self) -> np.ndarray:
        offset, _, stride = self.layout.levels[:1][["offset", "size", "stride"]].item()
        return np.ndarray((self.layout.words, 2), np.float32, self._table_bytes, offset, (stride, 4))

    def unigram_scores(self) -> np.ndarray:
        """Log10 probabilities by word id."""
        return np.maximum(-np.abs(self._unigram_weights()[:, 0]), LOWEST_LOG10)

    def find(self, words: WordList) -> np.ndarray:
        """Return the words' ids, with 0 for a word that the model lacks."""
        ids = np.empty(len(words), np.int32)
        find_words(self.layout, words.text, words.bounds, ids)
        return ids

    @cached_property
    def own_ids(self) -> np.ndarray:
        """For each of its words, the id that looking it up gives. A trie may hold a word twice, and uses one."""
        ids = np.arange(self.layout.words, dtype=np.int32)
        if self.layout.is_trie and self.words:
            hashes = np.ndarray(self.layout.vocabulary_size, np.uint64, self._table_bytes, self.layout.vocabulary)
            repeated = np.flatnonzero(hashes[1:] == hashes[:-1]) + 1
            twins = np.append(repeated, repeated + 1)
            ids[twins] = self.find(WordList.from_strings(self.words[word] for word in twins.tolist()))
        return ids

    def __contains__(self, word: str) -> bool:
        return self.find(WordList.from_strings([word]))[0] != UNKNOWN_WORD

    def start(self, sentence_start: bool = True) -> NgramState:
        if not sentence_start or self.sentence_start == UNKNOWN_WORD:
            return NgramState()
        backoff = self._unigram_weights()[self.sentence_start, 1]
        return NgramState(np.array([(self.sentence_start, backoff)], Context.dtype).tobytes())

    def score(self, state: NgramState, word: str) -> tuple[float, NgramState]:
        history = self.history(state)
        contexts = np.concatenate([history, Context.zeros(self.history_size)])
        word_id = int(self.find(WordList.from_strings([word]))[0])
        score, length = score_after(self.layout, contexts, len(history), word_id)
        return score, NgramState(contexts[len(history) :][:length].tobytes())

    def finish(self, state: NgramState) -> float:
        """Return the score of `</s>`, or 0 in a model that has none."""
        return self.score(state, self.sentence_marks[1])[0] if self.sentence_end else 0.0

    def history(self, state: object) -> np.ndarray:
        if not isinstance(state, NgramState) or len(state) > self.history_size * Context.dtype.itemsize:
            raise TypeError(
                "A language model state must come from this model's get_start_state() or score(), "
                f"or be a hypothesis's last_lm_state; got {state!r}"
            )
        return np.frombuffer(state, Context.dtype)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a KenLM binary: a copy of a binary, or the probing layout of an ARPA file."""
        target = Path(path).expanduser()
        if target.exists() and self.is_unchanged_at(target) and self._is_binary:
            return
        with atomic_write(path) as file:
            file.write(self._table_bytes.data)
            file.write(self.words.terminated() if self.words else b"")

    def arpa_blocks(self) -> Iterator[Any]:
        """Give the model as ARPA text, in blocks of bytes."""
        if self._is_binary or not self.is_unchanged_at(self.path):
            cause = "is a binary, which cannot be turned back" if self._is_binary else "has changed since it was read"
            raise ValueError(f"Cannot save ARPA: {self.path} {cause}")
        return decompressed(self.path)

    def save_arpa(self, path: str | os.PathLike[str]) -> None:
        """Write the model as ARPA text, which is compressed if the name ends in .gz, .bz2 or .xz."""
        from xopen import xopen

        compression: Any = _COMPRESSIONS.get(Path(path).suffix)
        with atomic_write(path) as file, ExitStack() as stack:
            stream = stack.enter_context(xopen(file, "wb", format=compression, threads=0)) if compression else file
            for block in self.arpa_blocks():
                stream.write(block)

    def is_unchanged_at(self, path: Path) -> bool:
        return path.resolve() == self.path and _stamp(path.stat()) == self._stamp

    @cached_property
    def _checksum(self) -> int:
        """A checksum of what is in memory, which stays the same when another file is renamed to the path."""
        return zlib.crc32(self.words.text.data if self.words else b"", zlib.crc32(self._table_bytes.data))

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen, (self.path, self._stamp, self._checksum)


def _stamp(status: os.stat_result) -> tuple[int, ...]:
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


@functools.lru_cache(maxsize=4)
def _reopen(path: Path, stamp: tuple[int, ...], checksum: int) -> NgramModel:
    """Unpickle a model.

    A worker unpickles its decoder with every task, and should read the file once. It may see a copy of the file.
    """
    model = NgramModel(path)
    if model._stamp != stamp and model._checksum != checksum:
        raise ValueError(f"The language model {path} is not the file that the decoder was built from")
    return model
