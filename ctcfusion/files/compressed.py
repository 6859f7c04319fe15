"""Files that may be compressed."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ctcfusion.support.progress import progress_bar

_BLOCK = 1 << 19  # bytes
_QUIET_SECONDS = 0.5  # before a bar shows


@contextmanager
def naming_damage(fault: str) -> Iterator[None]:
    """Turn each decompressor's own errors into a ValueError. Those of the system stay as they are."""
    try:
        yield
    except Exception as error:
        if getattr(error, "errno", None) or isinstance(error, MemoryError):
            raise
        cause = "it is truncated" if isinstance(error, EOFError) else error
        raise ValueError(f"{fault}: {cause}") from error


def decompressed(path: Path) -> Iterator[bytes]:
    """Yield the decompressed content in blocks."""
    from xopen import xopen

    # Given a descriptor, xopen goes by the content and not by the file's name.
    with path.open("rb") as named, open(named.fileno(), "rb", closefd=False) as raw:
        size = os.fstat(raw.fileno()).st_size
        bar = progress_bar(
            None, desc=f"Reading {path.name}", total=size, unit="B", unit_scale=True, delay=_QUIET_SECONDS
        )
        with bar, naming_damage("its compressed data is damaged"), xopen(raw, "rb", threads=0) as stream:
            while block := stream.read(_BLOCK):
                bar.update(raw.tell() - bar.n)
                yield block
