"""pyctcdecode's interface: its modules, its public names, and those of its ways that `Decoder` does not share.

Write `ctcfusion.pyctcdecode` where you wrote `pyctcdecode`, or call `install()` and leave the imports as they are.
"""

from ctcfusion.pyctcdecode import alphabet, constants, decoder, language_model
from ctcfusion.pyctcdecode.alphabet import Alphabet
from ctcfusion.pyctcdecode.decoder import BeamSearchDecoderCTC, build_ctcdecoder
from ctcfusion.pyctcdecode.installing import IMITATED_VERSION, install
from ctcfusion.pyctcdecode.language_model import HotwordScorer, LanguageModel

__version__ = IMITATED_VERSION

__all__ = [
    "Alphabet",
    "BeamSearchDecoderCTC",
    "HotwordScorer",
    "LanguageModel",
    "alphabet",
    "build_ctcdecoder",
    "constants",
    "decoder",
    "install",
    "language_model",
]
