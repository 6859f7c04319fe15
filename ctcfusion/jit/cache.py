"""Where machine code is kept between processes.

Numba's own cache watches only the file of the function that is called, so it would run stale helpers after
an upgrade. It also runs a damaged file, and fails where nothing is writable. Ours has one file for each
kernel, which starts with a checksum. Its folder is named after Python, Numba, the processor, and the source
that can hold compiled code: all of `search`, and every other module that imports `ctcfusion.jit`.
"""

import functools
import hashlib
import logging
import os
import pickle
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm
import numba
from numba.core import serialize
from numba.core.compiler import CompileResult

from ctcfusion.files.atomic import atomic_write

logger = logging.getLogger("ctcfusion")

_PACKAGE = Path(__file__).parent.parent
_CHECKSUM_SIZE = hashlib.sha256().digest_size


def load(name: str, context: Any) -> CompileResult | None:
    """Load the kernel from the first folder that has it whole. A read-only folder will do."""
    for path in _paths(name, context):
        try:
            content = path.read_bytes()
        except OSError:
            continue
        checksum = content[:_CHECKSUM_SIZE]
        pickled = content[_CHECKSUM_SIZE:]
        if hashlib.sha256(pickled).digest() == checksum:
            return CompileResult._rebuild(context, *pickle.loads(pickled))
        logger.warning("ctcfusion found %s damaged, and will not use it.", path)
    return None


def save(name: str, result: CompileResult) -> None:
    """Keep the kernel in the first folder that can take it, or say why none can."""
    pickled = serialize.dumps(_without_bitcode(result))
    failures = []
    for path in _paths(name, result.target_context):
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with atomic_write(path) as file:
                file.write(hashlib.sha256(pickled).digest() + pickled)
            return
        except OSError as error:
            failures.append(f"{path.parent.parent}: {error.strerror}")
    _warn_once("; ".join(failures))


def _without_bitcode(result: CompileResult) -> tuple:
    """Drop the bitcode, which Numba keeps for callers that a kernel never has. Parsing it is most of the loading time.

    What stands in for it only names the function that Python calls.
    """
    (name, kind, (machine_code, _)), *rest = result._reduce()
    stand_in = llvm.parse_assembly(f'define void @"{result.fndesc.llvm_cpython_wrapper_name}"() {{ ret void }}')
    return (name, kind, (machine_code, stand_in.as_bitcode())), *rest


@functools.cache
def _warn_once(failures: str) -> None:
    logger.warning(
        "ctcfusion cannot keep its compiled code (%s), so every process will compile again. "
        "Set NUMBA_CACHE_DIR to a folder that it can write to.",
        failures,
    )


def _paths(name: str, context: Any) -> Iterator[Path]:
    version = _version(str(context.codegen().magic_tuple()))
    return (root / f"ctcfusion-{version}" / f"{name}.nbc" for root in _roots())


def _roots() -> Iterator[Path]:
    if numba.config.CACHE_DIR:
        yield Path(numba.config.CACHE_DIR)
        return
    yield _PACKAGE / "__pycache__"
    yield Path(os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or os.path.expanduser("~/.cache"))


@functools.cache
def _version(processor: str) -> str:
    digest = hashlib.sha256(f"{sys.version} {numba.__version__} {numba.config.BOUNDSCHECK} {processor}".encode())
    for path in sorted(_PACKAGE.rglob("*.py")):
        source = path.read_bytes()
        if b"ctcfusion.jit" in source or path.is_relative_to(_PACKAGE / "search"):
            digest.update(source)
    return digest.hexdigest()[:16]
