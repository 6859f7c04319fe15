"""Makes lines.png: three lines of print, blurred and noisy enough to make a recogniser err.

pip install pillow
python data/make_image.py
"""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

LINES = [
    "The parcel left the harbour on Monday morning.",
    "It was signed for by Mrs Okonkwo in Lisbon.",
    "KLO-20417-BI",
]
WIDTH = 400
LINE_HEIGHT = 24

image = Image.new("L", (WIDTH, LINE_HEIGHT * len(LINES)), 235)
for row, line in enumerate(LINES):
    ImageDraw.Draw(image).text((6, row * LINE_HEIGHT + 2), line, 40, ImageFont.load_default(16))
pixels = np.asarray(image.filter(ImageFilter.GaussianBlur(1.5)), float)
pixels += np.random.default_rng(0).normal(0, 5, pixels.shape)
Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(Path(__file__).with_name("lines.png"))
