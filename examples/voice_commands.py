"""Voice commands with slots: a pattern gives the form of a command, and confidence says whether one was spoken.

    python examples/voice_commands.py [AUDIO ...]

Without audio it makes up noisy logits. With audio it needs the extra `models`, and downloads
facebook/wav2vec2-base-960h.
"""

import sys

import numpy as np
import sample_data

from ctcfusion import AcousticModel, build_decoder

ROOM = "(?P<room>hall|kitchen|attic)"
COMMAND = f"(please )?(turn (?P<switch>on|off)|set) the {ROOM} (?P<device>light|heating)( to (?P<level>low|high))?"
MISHEARD = ["TURN OF THE KITCHIN LIGHT", "PLEASE SET THE ATTICK HEATING TO HIGE", "WHAT IS THE WEATHER LIKE TO DAY"]


def made_up_logits(text, labels):
    """Each letter and a blank after it, with noise on all labels."""
    columns = [column for letter in text.replace(" ", "|") for column in (labels.index(letter), 0)]
    return 9 * np.eye(len(labels))[columns] + np.random.default_rng(0).normal(size=(len(columns), len(labels)))


labels = sample_data.load()[0]
if sys.argv[1:]:
    utterances = map(AcousticModel("facebook/wav2vec2-base-960h").emit, sys.argv[1:])
else:
    utterances = [made_up_logits(text, labels) for text in MISHEARD]

decoder = build_decoder(labels).with_options(pattern=COMMAND)
for logits in utterances:
    best = decoder.decode_beams(logits, nbest=1)[0]
    slots = {name: group.lower() for name, group in best.groups.items()}
    print(f"heard {decoder.decode_greedy(logits)!r}")
    print(f"  {slots if best.confidence > 0.5 else 'not a command'} (confidence {best.confidence:.2f})")
