"""What a decoder is made of."""

from typing import NamedTuple

from ctcfusion.lm.language_model import LanguageModel
from ctcfusion.lm.mixtures import MultiLanguageModel
from ctcfusion.options import NO_OPTIONS, SearchOptions
from ctcfusion.rescoring.rescorer import Rescorer
from ctcfusion.tables.units import LMUnit
from ctcfusion.text.alphabet import Alphabet
from ctcfusion.text.lexicon import Lexicon


class DecoderParts(NamedTuple):
    alphabet: Alphabet
    language_model: LanguageModel | MultiLanguageModel | None
    lexicon: Lexicon | None
    lm_unit: LMUnit
    options: SearchOptions = NO_OPTIONS
    rescorer: Rescorer | None = None
    frame_duration: float | None = None
