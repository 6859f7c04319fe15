"""Audio files to subtitles.

    python examples/transcribe.py [AUDIO ...]

Needs the extra `models`, and downloads facebook/wav2vec2-base-960h.
"""

import sys

import sample_data

from ctcfusion import AcousticModel, build_decoder, format_transcript

acoustic = AcousticModel("facebook/wav2vec2-base-960h")
decoder = build_decoder(acoustic, sample_data.LM)

for path in sys.argv[1:] or sorted((sample_data.DATA / "audio").iterdir()):
    print(path)
    print(format_transcript(decoder, decoder.decode_beams(acoustic.emit(path)), "srt"))
