"""torchaudio's `ctc_decoder`, with its arguments, files and objective. It works without torch.

A text scores the emissions along its path (or the sum over its paths, with `log_add`), plus

    lm_weight * log10 P_lm + word_score * words + unk_score * unknown words + sil_score * silent frames
"""

from ctcfusion.torchaudio.building import ctc_decoder
from ctcfusion.torchaudio.custom_lm import CTCDecoderLM, CTCDecoderLMState
from ctcfusion.torchaudio.decoder import CTCDecoder, CTCHypothesis

__all__ = ["CTCDecoder", "CTCDecoderLM", "CTCDecoderLMState", "CTCHypothesis", "ctc_decoder"]
