"""Files that appear whole or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

_OWN_STREAMS = ("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/self/fd/")


def replace(source: Path, target: Path) -> None:
    try:
        os.replace(source, target)
    except PermissionError as error:
        error.strerror = (
            f"{error.strerror}. Windows cannot replace a file that is open, as a language model is while any decoder "
            "uses it. If so, save under another name"
        )
        raise


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path`, and its permissions, once the block has ended without an error."""
    path = Path(path).expanduser()
    if str(path).startswith(_OWN_STREAMS) or (path.exists() and not path.is_file()):  # they must not be replaced
        with path.open("ab") as stream:
            yield stream
        return
    target = path.resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: there is no folder {target.parent}")
    draft = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            with open(file.fileno(), "wb", closefd=False) as stream:  # the caller may close it
                yield stream
            os.fsync(file.fileno())
        replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)
