"""`build_decoder`: from labels and a language model in any of their forms to a decoder."""

from __future__ import annotations

import copy
import os
from pathlib import Path

from ctcfusion.acoustic.model import AcousticModel
from ctcfusion.decoder import Decoder
from ctcfusion.lm.language_model import LanguageModel, ModelSource, Unigrams
from ctcfusion.lm.mixtures import MultiLanguageModel
from ctcfusion.saving import holds_decoder, load_decoder
from ctcfusion.tables.units import LMUnit
from ctcfusion.text.alphabet import Alphabet
from ctcfusion.text.label_sources import LabelSource
from ctcfusion.text.label_styles import Style
from ctcfusion.text.lexicon import LexiconSource


def build_decoder(
    labels: LabelSource | Alphabet,
    kenlm_path: ModelSource | LanguageModel | MultiLanguageModel | None = None,
    alpha: float | None = None,
    beta: float | None = None,
    *,
    unigrams: Unigrams | None = None,
    unk_score_offset: float | None = None,
    lm_score_boundary: bool | None = None,
    lexicon: LexiconSource | None = None,
    lm_unit: LMUnit = "auto",
    blank: int | str | None = None,
    space: int | str | None = None,
    style: Style | None = None,
    language: str | None = None,
) -> Decoder:
    """Make a decoder for a CTC model's labels and, optionally, a language model.

    Args:
        labels: a list in column order, a `{label: column}` dict, a string of characters, a Hugging Face tokenizer or
            processor, an `AcousticModel`, a PaddleOCR model's ONNX session, or the path of a label file.
        kenlm_path: the language model: the path of an ARPA file or KenLM binary, a `kenlm.Model`, a `WordScorer`,
            a `LanguageModel` or a mixture. The last two keep their weights, apart from those given here. By
            default, that of a "with LM" model, if the labels are such an `AcousticModel` or folder.
        alpha: the weight of the language model. If it is left out, it follows how doubtful the frames are.
        beta: the bonus for each word. If it is left out, a bonus for each character takes its place.
        unigrams: the words that count as known to the language model. By default, all of its own.
        unk_score_offset: added to the log10 score of a word that the language model lacks. If it is left out, such a
            word is scored by its spelling.
        lm_score_boundary: whether the text is scored as a whole sentence, between <s> and </s>. It is by default.
        lexicon: a closed vocabulary: words, a dict from word to spellings, or the path of a file of either.
        lm_unit: whether the language model's words are "word"s or "token"s; "auto" looks at them.
        blank: the blank's column or name. By default it is found from the labels, as are the next two. Give 0 for
            PaddleOCR's and EasyOCR's labels, which do not list it.
        space: the column or name of the label that stands between words.
        style: how the labels mark words; see `Alphabet.build_alphabet`.
        language: which to take from a vocabulary of several languages.

    Returns:
        The decoder. Its repr says how the labels and the language model were read.

    Example:
        >>> decoder = build_decoder(labels, "data/books3-small.arpa.gz")
        >>> decoder.decode(logits[:50])
        'THE OLD FERRY'
    """
    alphabet = Alphabet.build_alphabet(labels, blank, space, style=style, language=language)
    if kenlm_path is None:
        kenlm_path = model_that_comes_with(labels)
    decoder = Decoder(alphabet, open_model(kenlm_path, unigrams), lexicon=lexicon, lm_unit=lm_unit)
    decoder.reset_params(alpha, beta, unk_score_offset, lm_score_boundary)
    if isinstance(labels, AcousticModel):
        return decoder.with_options(frame_duration=labels.frame_duration)
    return decoder


def model_that_comes_with(labels: object) -> LanguageModel | MultiLanguageModel | None:
    """Return the language model of a "with LM" model, with its weights."""
    folder = labels._decoder_folder if isinstance(labels, AcousticModel) else labels
    if not isinstance(folder, str | os.PathLike) or not os.path.isdir(path := os.path.expanduser(folder)):
        return None
    return load_decoder(Path(path), None, LanguageModel).language_model if holds_decoder(Path(path)) else None


def open_model(
    model: ModelSource | LanguageModel | MultiLanguageModel | None,
    unigrams: Unigrams | None,
    model_class: type[LanguageModel] = LanguageModel,
) -> LanguageModel | MultiLanguageModel | None:
    """Return a model whose weights the new decoder may change without touching the caller's."""
    if not isinstance(model, LanguageModel | MultiLanguageModel):
        return None if model is None else model_class(model, unigrams)
    if unigrams is not None:
        raise TypeError(f"unigrams cannot be added to a {type(model).__name__}; give them when you make it")
    return copy.copy(model)
