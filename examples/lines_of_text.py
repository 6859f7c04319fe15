"""Reads three blurred lines with RapidOCR's recogniser: by itself, and with a language model, a name and a pattern.

    pip install rapidocr onnxruntime
    python examples/lines_of_text.py

The recogniser comes inside RapidOCR's package, so nothing is downloaded.
"""

import importlib.resources
from pathlib import Path

import numpy as np
import onnxruntime
from PIL import Image

from ctcfusion import build_decoder

DATA = Path(__file__).parent.parent / "data"
HEIGHT = 48  # pixels, of the recogniser's input

session = onnxruntime.InferenceSession(importlib.resources.files("rapidocr") / "models" / "PP-OCRv6_rec_small.onnx")


def recognise(line):
    """The probabilities of the labels, for the image of one line."""
    scaled = line.convert("RGB").resize((line.width * HEIGHT // line.height, HEIGHT))
    pixels = np.asarray(scaled, np.float32)[:, :, ::-1].transpose(2, 0, 1) / 127.5 - 1  # blue comes first
    return session.run(None, {session.get_inputs()[0].name: pixels[None]})[0][0]


# On a real page, RapidOCR's detector finds the lines. Here they are simply three strips.
page = Image.open(DATA / "lines.png")
strips = [page.crop((0, row * page.height // 3, page.width, (row + 1) * page.height // 3)) for row in range(3)]
*sentences, code = map(recognise, strips)

prose = build_decoder(session, DATA / "books3-small.arpa.gz").with_options(hotwords=["Okonkwo"])
codes = build_decoder(session).with_options(pattern="[A-Z]{3}-[0-9]{5}-[A-Z]{2}")
for decoder, probabilities in [*((prose, line) for line in sentences), (codes, code)]:
    best = decoder.decode_beams(probabilities, nbest=1)[0]
    print(f"alone:     {decoder.decode_greedy(probabilities)}")
    print(f"ctcfusion: {best.text} (confidence {best.confidence:.2f})")
