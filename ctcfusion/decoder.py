"""The decoder that users call."""

import copy
import functools
import os
from collections.abc import Iterable, Iterator, Mapping, Sized
from typing import Any, Self, Unpack

from ctcfusion import checks
from ctcfusion.hypothesis import BatchHypothesis, Hypothesis
from ctcfusion.lm.language_model import (
    DEFAULT_ALPHA,
    DEFAULT_BETA,
    DEFAULT_UNK_SCORE_OFFSET,
    Fusion,
    LanguageModel,
    MultiLanguageModel,
    as_language_model,
)
from ctcfusion.options import MAX_BEAM_WIDTH, Options, SearchOptions
from ctcfusion.runtime.emissions import split_batch
from ctcfusion.runtime.engine import Engine
from ctcfusion.runtime.jobs import Request
from ctcfusion.runtime.pools import lazy_chunks, map_all, map_lazily
from ctcfusion.search.inputs import Settings
from ctcfusion.stream import Stream
from ctcfusion.text.alphabet import Alphabet
from ctcfusion.text.lexicon import Lexicon, LexiconSource

_DEFAULTS = Options()


class Decoder:
    """CTC beam search with shallow fusion. In natural logarithms, a text of words w1..wn scores

        log P_ctc(text)                                      summed over its alignments and tokenisations
        + sum of alpha * ln(10) * (log10 P_lm(w | history) + unknown(w)) + beta
        + alpha * ln(10) * log10 P_lm(</s> | history)        if lm_score_boundary
        + weight * number of words, for each hotword phrase matched

    `logits` are logits, log-probabilities or probabilities of shape (frames, labels), in any array or tensor.
    Every call that searches takes the `SearchOptions`. A decoder may be used from many threads.

    Args:
        lexicon: a closed vocabulary: words, a dict from word to spellings, or the path of a file of either.
        lm_unit: whether the language model's words are "word"s or "token"s; "auto" looks at them.
    """

    def __init__(
        self,
        alphabet: Alphabet,
        language_model: LanguageModel | MultiLanguageModel | None = None,
        *,
        lexicon: LexiconSource | Lexicon | None = None,
        lm_unit: str = "auto",
    ) -> None:
        if not isinstance(alphabet, Alphabet):
            raise TypeError("alphabet must be an Alphabet, such as Alphabet.build_alphabet(labels)")
        if language_model is not None and not isinstance(language_model, MultiLanguageModel):
            language_model = as_language_model(language_model)
        self._language_model = language_model
        words = None if lexicon is None else Lexicon.from_source(lexicon)
        self.engine = Engine(alphabet, language_model.sources if language_model else (), words, lm_unit)

    @property
    def alphabet(self) -> Alphabet:
        return self.engine.alphabet

    @property
    def language_model(self) -> LanguageModel | MultiLanguageModel | None:
        return self._language_model

    @property
    def fusions(self) -> tuple[Fusion, ...]:
        """The weights of each language model at this moment."""
        return self._language_model.fusions if self._language_model else ()

    def _settings(self, options: Options) -> Settings:
        return self.engine.settings(self.fusions, options)

    def decode(self, logits: Any, *args: Any, **options: Unpack[SearchOptions]) -> str:
        """The best text."""
        chosen = Options(*args, **options) if args or options else _DEFAULTS
        return self.engine.best_text(logits, self.engine.settings(self.fusions, chosen))

    def decode_greedy(self, logits: Any) -> str:
        """The text of the best path, without language model or lexicon."""
        engine, settings = self.engine.greedy
        return engine.best_text(logits, settings)

    def decode_beams(
        self,
        logits: Any,
        *args: Any,
        nbest: int | None = None,
        prune_history: bool = False,
        **options: Unpack[SearchOptions],
    ) -> list[Hypothesis]:
        """Distinct texts, best first: `nbest` at most, or else `beam_width`. The first is `decode`'s.

        With `prune_history`, only the best of those whose last words are the same to the language model.
        """
        chosen, nbest, prune_history = _beam_arguments(args, options, nbest, prune_history)
        return self.engine.best_hypotheses(logits, self._settings(chosen), nbest, prune_history)

    def decode_batch(
        self, pool: Any, logits_list: Any, *args: Any, lengths: Any = None, **options: Unpack[SearchOptions]
    ) -> list[str]:
        """`decode` for each matrix of a list, or of a padded array with `lengths`.

        `pool` is None for threads on all cores, a multiprocessing pool, or any executor.
        """
        utterances, args = _batch_arguments(logits_list, args, lengths)
        request = Request(self.engine, self.fusions, Options(*args, **options))
        return map_all(request.texts, utterances, self.engine.workers(pool))

    def decode_beams_batch(
        self,
        pool: Any,
        logits_list: Any,
        *args: Any,
        lengths: Any = None,
        nbest: int | None = None,
        prune_history: bool = False,
        **options: Unpack[SearchOptions],
    ) -> list[list[BatchHypothesis]]:
        """`decode_beams` for a batch, as in `decode_batch`. The hypotheses have no `last_lm_state`."""
        utterances, args = _batch_arguments(logits_list, args, lengths)
        chosen, nbest, prune_history = _beam_arguments(args, options, nbest, prune_history)
        request = Request(self.engine, self.fusions, chosen)
        return map_all(functools.partial(request.beams, nbest, prune_history), utterances, self.engine.workers(pool))

    def decode_many(
        self, iterable: Iterable[Any], workers: Any = None, progress: bool = False, **options: Unpack[SearchOptions]
    ) -> Iterator[str]:
        """`decode` for each matrix of an iterable: lazily, in order and in bounded memory.

        `workers` is a number of threads, None for all cores, or a pool or executor.
        """
        request = Request(self.engine, self.fusions, Options(**options))
        texts = map_lazily(request.texts, lazy_chunks(iterable), self.engine.workers(workers))
        if not progress:
            return texts
        from tqdm import tqdm

        return iter(tqdm(texts, total=len(iterable) if isinstance(iterable, Sized) else None, unit=" utterances"))

    def stream(self, *args: Any, **options: Unpack[SearchOptions]) -> Stream:
        """Start an utterance that is fed in chunks. It keeps the weights that the decoder has now."""
        return Stream(self.engine, self._settings(Options(*args, **options)))

    def align(self, logits: Any, text: str, **options: Unpack[SearchOptions]) -> Hypothesis:
        """The exact score and the word times of a given text. Pruning options have no effect."""
        from ctcfusion.alignment.known_text import align

        return align(self.engine, self.fusions, Options(**options), logits, text)

    def reset_params(
        self,
        alpha: float | None = None,
        beta: float | None = None,
        unk_score_offset: float | None = None,
        lm_score_boundary: bool | None = None,
    ) -> None:
        """Change the language model's weights. Searches under way keep the old ones."""
        if self._language_model:
            self._language_model.reset_params(
                alpha=alpha, beta=beta, unk_score_offset=unk_score_offset, score_boundary=lm_score_boundary
            )

    def with_params(self, **weights: Any) -> Self:
        """A decoder with other weights, as `reset_params` names them. It shares this one's tables."""
        other = copy.copy(self)
        other._language_model = copy.copy(self._language_model)
        other.reset_params(**weights)
        return other

    def save_to_dir(self, filepath: str | os.PathLike[str]) -> None:
        """Write pyctcdecode's folder layout. If this fails, an earlier save there is left whole."""
        from ctcfusion.formats.saved_decoder import save_decoder

        save_decoder(self.engine, self._language_model, filepath)

    @classmethod
    def load_from_dir(cls, filepath: str | os.PathLike[str], unigram_encoding: str | None = None) -> Self:
        from ctcfusion.formats.saved_decoder import load_decoder

        return cls(**load_decoder(filepath, unigram_encoding))

    @classmethod
    def load_from_hf_hub(cls, model_id: str, cache_dir: str | None = None, **kwargs: Any) -> Self:
        """Load the decoder of a "with LM" model. Other arguments go to `huggingface_hub.snapshot_download`."""
        from ctcfusion.formats.saved_decoder import download_decoder

        return cls.load_from_dir(download_decoder(model_id, cache_dir=cache_dir, **kwargs))


def _beam_arguments(args: tuple, options: Any, nbest: int | None, prune_history: bool) -> tuple[Options, int, bool]:
    """By position, pyctcdecode has `prune_history` after the three pruning options."""
    chosen = Options(*args[:3], *args[4:], **options)
    wanted = checks.count("beam_width", chosen.beam_width) if nbest is None else checks.count("nbest", nbest)
    return chosen, min(wanted, MAX_BEAM_WIDTH), bool(args[3] if len(args) > 3 else prune_history)


def _batch_arguments(logits_list: Any, args: tuple, lengths: Any) -> tuple[list[Any], tuple]:
    """After the batch may come its lengths or, as in pyctcdecode, the beam width."""
    if args and lengths is None and (args[0] is None or isinstance(args[0], Sized)):
        lengths, args = args[0], args[1:]
    return split_batch(logits_list, lengths), args


def build_decoder(
    labels: Iterable[str] | Mapping[str, int],
    kenlm_path: Any = None,
    alpha: float = DEFAULT_ALPHA,
    beta: float = DEFAULT_BETA,
    *,
    unigrams: Iterable[str] | None = None,
    unk_score_offset: float = DEFAULT_UNK_SCORE_OFFSET,
    lm_score_boundary: bool = True,
    lexicon: LexiconSource | None = None,
    lm_unit: str = "auto",
    blank: int | None = None,
) -> Decoder:
    """A decoder for a model's labels and, optionally, a language model.

        decoder = build_decoder(["", " ", "a", "b"], "model.arpa", alpha=0.5, beta=1.0)
        text = decoder.decode(logits)

    Args:
        labels: in column order, or a `{label: column}` dict.
        kenlm_path: an ARPA file, a KenLM binary, or anything else that `LanguageModel` takes.
        alpha: the weight of the language model.
        beta: the bonus for each word.
        blank: the blank's column. By default it is found from the labels.

    `LanguageModel` and `Decoder` describe the other arguments.
    """
    alphabet, model = Alphabet.build_alphabet(labels, blank), None
    if kenlm_path is not None:
        model = LanguageModel(kenlm_path, unigrams, alpha, beta, unk_score_offset, lm_score_boundary)
    return Decoder(alphabet, model, lexicon=lexicon, lm_unit=lm_unit)
