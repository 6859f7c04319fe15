"""The compiled cache, and Ctrl-C. Each runs in processes of its own."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import ctcfusion

# The smallest job that needs a kernel whose helper is in another file
LOOK_UP = """
import sys
from ctcfusion.lm.kenlm.model import NgramModel
print("aa" in NgramModel(sys.argv[1]))
"""
BINARY = Path(__file__).parent / "layouts" / "probing.bin"


@pytest.fixture
def install(tmp_path):
    shutil.copytree(
        Path(ctcfusion.__file__).parent, tmp_path / "ctcfusion", ignore=shutil.ignore_patterns("__pycache__")
    )
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}

    def start(**variables):
        command, pipe = [sys.executable, "-B", "-c", LOOK_UP, BINARY], subprocess.PIPE
        return subprocess.Popen(command, cwd=tmp_path, env=environment | variables, stdout=pipe, stderr=pipe, text=True)

    return start


def outcome(process):
    printed, logged = process.communicate()
    assert process.returncode == 0, logged
    return printed.strip(), "compiling" in logged


def test_compiles_once_and_again_after_an_upgrade(install, tmp_path):
    together = [outcome(process) for process in [install(), install()]]
    assert ("True", True) in together
    assert {printed for printed, _ in together} == {"True"}
    assert outcome(install()) == ("True", False)
    for file in tmp_path.rglob("*.nbc"):
        file.write_bytes(b"damaged")
    assert [outcome(install()) for _ in range(2)] == [("True", True), ("True", False)]
    helper = tmp_path / "ctcfusion" / "lm" / "kenlm" / "probing.py"
    helper.write_text(helper.read_text().replace("np.uint64(47)", "np.uint64(46)"))
    assert outcome(install()) == ("False", True)


def test_nowhere_to_write(install, tmp_path):
    blocker = tmp_path / "ctcfusion" / "__pycache__"
    blocker.write_text("A file in the way stops even root.")
    nowhere = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "LOCALAPPDATA"], str(blocker / "home"))
    assert outcome(install(**nowhere)) == ("True", True)


ENDLESS = """
import sys, numpy as np, ctcfusion
decoder = ctcfusion.build_decoder(["", " ", *"abcdé"], sys.argv[1])
logits = np.random.default_rng(0).normal(size=(500_000, 7)).astype(np.float32)
calls = {
    "decode": lambda x: decoder.decode(x, beam_width=20_000, beam_prune_logp=-50),
    "batch": lambda x: decoder.decode_batch(None, [x] * 4, beam_width=20_000, beam_prune_logp=-50),
    "tune": lambda x: ctcfusion.tune(decoder, [x[:5000]] * 4, ["a"] * 4, beam_width=20_000, beam_prune_logp=-50),
}
calls[sys.argv[2]](logits[:9])
print("ready", flush=True)
calls[sys.argv[2]](logits)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
@pytest.mark.parametrize("call", ["decode", "batch", "tune"])
def test_ctrl_c_stops_a_search_of_many_minutes(call):
    restore = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    command, pipe = [sys.executable, "-c", restore + ENDLESS, BINARY, call], subprocess.PIPE
    with subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True) as process:
        try:
            assert process.stdout.readline() == "ready\n"
            time.sleep(0.5)
            process.send_signal(signal.SIGINT)
            assert "KeyboardInterrupt" in process.communicate(timeout=10)[1]
        finally:
            process.kill()


def test_zeroed_block_in_the_cache_heals(install, tmp_path):
    outcome(install())
    for file in tmp_path.rglob("*.nbc"):
        content = file.read_bytes()
        file.write_bytes(content[:1000] + bytes(512) + content[1512:])
    assert [outcome(install()) for _ in range(2)] == [("True", True), ("True", False)]


def test_disabled_jit_is_named(install):
    assert "cannot run with NUMBA_DISABLE_JIT" in install(NUMBA_DISABLE_JIT="1").communicate()[1]


FORKING = """
import os, sys, threading, time, ctcfusion
def call():
    return ctcfusion.build_decoder(["", " ", *"abcdé"], sys.argv[1]).decode([[0, 0, 9, 0, 0, 0, 0]])
first = threading.Thread(target=call)
first.start()
while first.is_alive():
    time.sleep(0.03)
    if os.fork() == 0:
        os._exit(call() != "a")
    assert os.wait()[1] == 0
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="forks")
def test_fork_during_the_first_call():
    assert subprocess.run([sys.executable, "-c", FORKING, BINARY], timeout=120).returncode == 0
