"""Replacing several files of a folder as one: readers see all of the old ones or all of the new.

Renaming the whole folder cannot promise that, since the folder also holds its user's own files, such as an
acoustic model. So new files are written into a hidden folder. While they are being swapped in, that folder is called
`_UNDO` and holds a journal and the old files, so even a killed process leaves the old state readable.
"""

import contextlib
import json
import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from ctcfusion.files.atomic import atomic_write, replace

Files = dict[str, Path]
"""Paths by their names relative to the folder."""
Writers = dict[str, Callable[[Path], object]]
"""For each name, a function that writes that file to the path that it is given."""

_STAGING = ".ctcfusion-staging"
_UNDO = ".ctcfusion-undo"
_LOCK = ".ctcfusion-lock"
_JOURNAL = "journal.json"
_HIDDEN = re.compile(r"(^|/)(\.|__(?!ctcfusion))")


def committed_files(folder: Path) -> Files:
    """List the files in a folder and one level below, by relative name, as of the last finished change."""
    paths = [*folder.iterdir(), *folder.glob("*/*")]
    files = {path.relative_to(folder).as_posix(): path for path in paths if path.is_file()}
    for name, existed in _journal(folder).items():
        if (folder / _UNDO / "old" / name).is_file():
            files[name] = folder / _UNDO / "old" / name
        elif not existed:
            files.pop(name, None)
    return {name: path for name, path in files.items() if not _HIDDEN.search(name)}


@contextlib.contextmanager
def changing(folder: Path) -> Iterator[Files]:
    """Make the folder if need be, wait for any other change, clear up after one that was cut short, and list it."""
    import filelock  # not sooner, so that the first transcript need not wait for it

    folder.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(folder / _LOCK):
        try:
            roll_back(folder)
            yield committed_files(folder)
        finally:
            with contextlib.suppress(OSError):  # whoever waits notices that the file has gone, and makes a new one
                (folder / _LOCK).unlink()


def text_writer(text: str) -> Callable[[Path], object]:
    def write(path: Path) -> None:
        with atomic_write(path) as file:
            file.write(text.encode(errors="replace"))

    return write


def replace_files(folder: Path, writers: Writers, obsolete: Iterable[str]) -> None:
    """Write some files and remove others, while `changing` the folder."""
    staging = folder / _STAGING
    undo = folder / _UNDO
    journal = {name: os.path.lexists(folder / name) for name in [*writers, *obsolete]}
    try:
        for name in journal:
            for side in ("old", "new"):
                (staging / side / name).parent.mkdir(parents=True, exist_ok=True)
            if (folder / name).is_dir():
                raise IsADirectoryError(f"Cannot save {folder / name}: a folder has that name")
        for name, write in writers.items():
            write(staging / "new" / name)
        (staging / _JOURNAL).write_text(json.dumps(journal))
        staging.rename(undo)
        for name, existed in journal.items():
            if existed:
                replace(folder / name, undo / "old" / name)
            if name in writers:
                (folder / name).parent.mkdir(exist_ok=True)
                os.replace(undo / "new" / name, folder / name)
        undo.rename(staging)
    finally:
        roll_back(folder)
        _remove_empty_parents(folder, journal)


def roll_back(folder: Path) -> None:
    """Undo a change that did not finish, if there is one."""
    for name, existed in _journal(folder).items():
        if os.path.lexists(folder / _UNDO / "old" / name):
            os.replace(folder / _UNDO / "old" / name, folder / name)
        elif not existed:
            (folder / name).unlink(missing_ok=True)
    for leftover in (_UNDO, _STAGING):
        shutil.rmtree(folder / leftover, ignore_errors=True)


def _journal(folder: Path) -> dict[str, bool]:
    """Read, for each file of an unfinished change, whether it was there before."""
    path = folder / _UNDO / _JOURNAL
    journal = json.loads(path.read_text()) if path.exists() else {}
    return {
        name: existed for name, existed in journal.items() if not Path(name).anchor and ".." not in Path(name).parts
    }


def _remove_empty_parents(folder: Path, names: Iterable[str]) -> None:
    for parent in {(folder / name).parent for name in names} - {folder}:
        with contextlib.suppress(OSError):
            parent.rmdir()
