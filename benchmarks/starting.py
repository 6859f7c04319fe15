"""From the start of a process to the first transcript, and reading ARPA."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.timing import figure, race, table, timed

_FIRST_TRANSCRIPT = """
import numpy, {module}
words = open("words.txt", encoding="utf-8").read().split() if {module}.__name__ != "ctcfusion" else None
{module}.build_ctcdecoder({labels}, {lm!r}, words).decode(numpy.load("logits.npy"))
"""
_LOAD = """
import time
{setup}
def peak():  # Linux only: unlike getrusage, it is not inherited from the parent process
    return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) / 1000
before, start = peak(), time.perf_counter()
model = Model({path!r})
print(time.perf_counter() - start, peak() - before)
"""


def _python(code, folder=None, **variables):
    options = {"cwd": folder, "env": os.environ | variables, "check": True, "capture_output": True}
    return lambda: subprocess.run([sys.executable, "-c", code], **options).stdout


def first_transcript(data):
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "logits.npy"), data.matrices[0])
        Path(folder, "words.txt").write_text("\n".join(data.words), encoding="utf-8")
        fields = {"labels": json.dumps(data.labels_in_lm_case), "lm": str(data.lm)}
        modules = {"ctcfusion": "ctcfusion", "pyctcdecode": "pyctcdecode", "ctc-beam-decoder": "ctc_beam_decoder"}
        runs = {
            name: _python(_FIRST_TRANSCRIPT.format(module=module, **fields), folder) for name, module in modules.items()
        }
        results = race({**runs, "`import numba` alone": _python("import numba")})
        empty_cache = str(Path(folder, "cache"))
        compiling = _python(_FIRST_TRANSCRIPT.format(module="ctcfusion", **fields), folder, NUMBA_CACHE_DIR=empty_cache)
        results["ctcfusion, the first time ever"] = timed(compiling)
    rows = [[name, f"{time:.2f}", figure(time / results["ctcfusion"][0])] for name, (time, _) in results.items()]
    return table(["Process start to first transcript", "Seconds", "Times ours"], rows)


def arpa_loading(path):
    setups = {"ctcfusion": "from ctcfusion import LanguageModel as Model", "kenlm": "from kenlm import Model"}
    results = {name: [] for name in setups}
    for _ in range(5):
        for name, setup in setups.items():
            code = _LOAD.format(setup=setup, path=str(path))
            results[name].append([float(value) for value in _python(code)().split()])
    medians = {name: np.median(values, axis=0) for name, values in results.items()}
    rows = [
        [name, f"{time:.2f}", figure(time / medians["ctcfusion"][0]), f"{peak:.0f}"]
        for name, (time, peak) in medians.items()
    ]
    return table([f"Loading `{path.name}`", "Seconds", "Times ours", "Peak MB"], rows)
