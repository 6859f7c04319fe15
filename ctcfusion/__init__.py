"""CTC beam search with KenLM shallow fusion.

from ctcfusion import build_decoder

text = build_decoder(labels, "model.arpa").decode(logits)
"""

import importlib
from typing import TYPE_CHECKING

from ctcfusion.support.locks import LOADING

__version__ = "0.3.0"

# Names are imported when first used, so that the command line's help need not wait for Numba.
_NAMES = {
    "acoustic.model": ["AcousticModel"],
    "alignment.segments": ["AlignedTranscript", "Segment"],
    "building": ["build_decoder"],
    "decoder": ["Decoder"],
    "evaluation": ["ErrorReport", "UtteranceErrors", "evaluate"],
    "formats.transcripts": ["format_transcript", "save_transcript"],
    "hypothesis": ["BatchHypothesis", "Group", "Hypothesis", "Word"],
    "lm.language_model": ["LanguageModel"],
    "lm.mixtures": ["LinearMixture", "MultiLanguageModel", "mix_language_models"],
    "lm.training.trainer": ["train_language_model"],
    "lm.source": ["WordScorer"],
    "metrics": ["ErrorCounts", "error_counts"],
    "options": ["SearchOptions"],
    "streaming.partial": ["Partial"],
    "pyctcdecode": ["BeamSearchDecoderCTC", "HotwordScorer", "build_ctcdecoder"],
    "rescoring.rescorer": ["Rescorer"],
    "runtime.batches": ["Batch"],
    "runtime.logits": ["Logits"],
    "precompiling": ["precompile"],
    "support.pools": ["Pool"],
    "streaming.stream": ["Stream"],
    "text.alphabet": ["Alphabet"],
    "text.hotwords": ["Hotword", "HotwordList"],
    "tuning.rescoring": ["RescoringResult"],
    "tuning.outcomes": ["GridRow"],
    "tuning.result": ["TuningResult"],
    "tuning.tuner": ["tune"],
}
_MODULES = {name: module for module, names in _NAMES.items() for name in names}
__all__ = sorted(_MODULES)

if TYPE_CHECKING:  # the same names, for editors
    from ctcfusion.acoustic.model import AcousticModel as AcousticModel
    from ctcfusion.alignment.segments import AlignedTranscript as AlignedTranscript
    from ctcfusion.alignment.segments import Segment as Segment
    from ctcfusion.building import build_decoder as build_decoder
    from ctcfusion.decoder import Decoder as Decoder
    from ctcfusion.evaluation import ErrorReport as ErrorReport
    from ctcfusion.evaluation import UtteranceErrors as UtteranceErrors
    from ctcfusion.evaluation import evaluate as evaluate
    from ctcfusion.formats.transcripts import format_transcript as format_transcript
    from ctcfusion.formats.transcripts import save_transcript as save_transcript
    from ctcfusion.hypothesis import BatchHypothesis as BatchHypothesis
    from ctcfusion.hypothesis import Group as Group
    from ctcfusion.hypothesis import Hypothesis as Hypothesis
    from ctcfusion.hypothesis import Word as Word
    from ctcfusion.lm.language_model import LanguageModel as LanguageModel
    from ctcfusion.lm.mixtures import LinearMixture as LinearMixture
    from ctcfusion.lm.mixtures import MultiLanguageModel as MultiLanguageModel
    from ctcfusion.lm.mixtures import mix_language_models as mix_language_models
    from ctcfusion.lm.source import WordScorer as WordScorer
    from ctcfusion.lm.training.trainer import train_language_model as train_language_model
    from ctcfusion.metrics import ErrorCounts as ErrorCounts
    from ctcfusion.metrics import error_counts as error_counts
    from ctcfusion.options import SearchOptions as SearchOptions
    from ctcfusion.precompiling import precompile as precompile
    from ctcfusion.pyctcdecode import BeamSearchDecoderCTC as BeamSearchDecoderCTC
    from ctcfusion.pyctcdecode import HotwordScorer as HotwordScorer
    from ctcfusion.pyctcdecode import build_ctcdecoder as build_ctcdecoder
    from ctcfusion.rescoring.rescorer import Rescorer as Rescorer
    from ctcfusion.runtime.batches import Batch as Batch
    from ctcfusion.runtime.logits import Logits as Logits
    from ctcfusion.streaming.partial import Partial as Partial
    from ctcfusion.streaming.stream import Stream as Stream
    from ctcfusion.support.pools import Pool as Pool
    from ctcfusion.text.alphabet import Alphabet as Alphabet
    from ctcfusion.text.hotwords import Hotword as Hotword
    from ctcfusion.text.hotwords import HotwordList as HotwordList
    from ctcfusion.tuning.outcomes import GridRow as GridRow
    from ctcfusion.tuning.rescoring import RescoringResult as RescoringResult
    from ctcfusion.tuning.result import TuningResult as TuningResult
    from ctcfusion.tuning.tuner import tune as tune


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'ctcfusion' has no attribute {name!r}")
    with LOADING:
        module = importlib.import_module(f"ctcfusion.{_MODULES[name]}")
    globals()[name] = getattr(module, name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
