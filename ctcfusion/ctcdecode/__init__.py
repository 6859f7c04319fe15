"""The interface of parlance's ctcdecode. Write `from ctcfusion import ctcdecode` where you wrote `import ctcdecode`."""

from ctcfusion.ctcdecode.decoders import CTCBeamDecoder, DecoderState, OnlineCTCBeamDecoder

__all__ = ["CTCBeamDecoder", "DecoderState", "OnlineCTCBeamDecoder"]
