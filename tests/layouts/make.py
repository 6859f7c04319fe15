"""Makes the binaries here, with KenLM's own converter: python tests/layouts/make.py PATH/TO/build_binary"""

import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent))

from oracle import Backoff  # noqa: E402

WORDS = [a + b + c for a in "abcd" for b in "abcd" for c in ("", "a", "é", "bcdabcdab")]
QUANTISED = ["-q", "7", "-b", "5"]

model = Backoff.random(WORDS, order=4, density=0.09)
arpa = model.write(HERE / "model.arpa")
with tempfile.TemporaryDirectory() as folder:
    lower = [
        Backoff({g: w for g, w in model.ngrams.items() if len(g) <= n}).write(Path(folder, str(n))) for n in (1, 2, 3)
    ]
    layouts = {
        "probing": ["probing"],
        "probing-roomy": ["-p", "2.3", "probing"],
        "probing-rest": ["-r", " ".join(map(str, lower)), "probing"],
        "probing-no-strings": ["-v", "probing"],
        "trie": ["trie"],
        "trie-no-strings": ["-v", "trie"],
        "trie-quantised": [*QUANTISED, "trie"],
        "trie-compressed": ["-a", "22", "trie"],
        "trie-quantised-compressed": [*QUANTISED, "-a", "2", "trie"],
    }
    for name, options in layouts.items():
        subprocess.run([sys.argv[1], *options, arpa, HERE / f"{name}.bin"], check=True)
