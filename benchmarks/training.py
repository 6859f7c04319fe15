"""`ctcfusion train` beside lmplz and build_binary, each as whole processes."""

import lzma
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.timing import figure, table, timed

ROUNDS = 3
_PEAK = "import resource, subprocess, sys; subprocess.run(sys.argv[1], shell=True, check=True);"
_PEAK += "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"


def _run(command, folder):
    """Seconds and peak MB. The time includes getting the files onto the disk, which we always wait for."""

    def run():
        printed = subprocess.run([sys.executable, "-c", _PEAK, command], cwd=folder, check=True, capture_output=True)
        os.sync()
        return int(printed.stdout) / 1000

    return timed(run)


def training(text, kenlm_folder):
    rows = []
    lmplz, build_binary = (shlex.quote(str(kenlm_folder.resolve() / name)) for name in ("lmplz", "build_binary"))
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "text").write_bytes(lzma.decompress(text.read_bytes()))
        for prune in ("", "--prune 0 0 1"):
            ours = f"{shlex.quote(sys.executable)} -m ctcfusion train text --order 5 {prune} -o"
            commands = (
                f"{ours} ours.arpa",
                f"{ours} ours.bin",
                f"{lmplz} -o 5 -S 2G -T . {prune} <text >peer.arpa",
                f"{build_binary} peer.arpa peer.bin",
            )
            laps = []
            for _ in range(ROUNDS):
                for path in Path(folder).glob("*.*"):
                    path.unlink()
                os.sync()
                laps.append([_run(command, folder) for command in commands])
            arpa, binary, peer, conversion = (
                [*map(statistics.median, zip(*own, strict=True))] for own in zip(*laps, strict=True)
            )
            size = Path(folder, "ours.bin").stat().st_size / 1e6
            for name, (time, peak), peer_time in (("binary", binary, peer[0] + conversion[0]), ("ARPA", arpa, peer[0])):
                rows.append(
                    [
                        f"`{prune}`" if prune else "None",
                        name,
                        figure(time),
                        figure(peer_time / time),
                        f"{size:.0f}",
                        f"{peak - size:.0f}",
                        f"{peer[1]:.0f}",
                    ]
                )
    return table(
        [
            "Pruning",
            "Output",
            "Seconds",
            "KenLM, times ours",
            "Model MB",
            "Our peak beyond it, MB",
            "Peak of lmplz, MB",
        ],
        rows,
    )
