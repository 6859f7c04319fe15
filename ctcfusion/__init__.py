"""CTC beam search with KenLM shallow fusion.

from ctcfusion import build_decoder

text = build_decoder(labels, "model.arpa", alpha=0.5, beta=1.0).decode(logits)
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ctcfusion.decoder import Decoder as Decoder
    from ctcfusion.decoder import build_decoder as build_decoder
    from ctcfusion.hypothesis import Hypothesis as Hypothesis
    from ctcfusion.hypothesis import Word as Word
    from ctcfusion.lm.language_model import LanguageModel as LanguageModel
    from ctcfusion.lm.language_model import MultiLanguageModel as MultiLanguageModel
    from ctcfusion.lm.source import WordScorer as WordScorer
    from ctcfusion.metrics import ErrorCounts as ErrorCounts
    from ctcfusion.metrics import error_counts as error_counts
    from ctcfusion.pyctcdecode import BeamSearchDecoderCTC as BeamSearchDecoderCTC
    from ctcfusion.pyctcdecode import HotwordScorer as HotwordScorer
    from ctcfusion.pyctcdecode import build_ctcdecoder as build_ctcdecoder
    from ctcfusion.runtime.precompile import precompile as precompile
    from ctcfusion.stream import Stream as Stream
    from ctcfusion.text.alphabet import Alphabet as Alphabet
    from ctcfusion.tuning.result import TuningResult as TuningResult
    from ctcfusion.tuning.tuner import tune as tune

__version__ = "0.1.0"

# Names are imported when first used, so that the command line's help need not wait for Numba.
_NAMES = {
    "text.alphabet": ["Alphabet"],
    "decoder": ["Decoder", "build_decoder"],
    "hypothesis": ["Hypothesis", "Word"],
    "lm.language_model": ["LanguageModel", "MultiLanguageModel"],
    "lm.source": ["WordScorer"],
    "runtime.precompile": ["precompile"],
    "pyctcdecode": ["BeamSearchDecoderCTC", "HotwordScorer", "build_ctcdecoder"],
    "metrics": ["ErrorCounts", "error_counts"],
    "stream": ["Stream"],
    "tuning.result": ["TuningResult"],
    "tuning.tuner": ["tune"],
}
_MODULES = {name: module for module, names in _NAMES.items() for name in names}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'ctcfusion' has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(f"ctcfusion.{_MODULES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
