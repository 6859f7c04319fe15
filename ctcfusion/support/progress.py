"""Progress bars. They go to standard error, and tqdm is imported only when one is made."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tqdm import tqdm


def progress_bar(is_shown: bool | None, items: Iterable[Any] | None = None, **appearance: Any) -> "tqdm":
    """Make a progress bar. If `is_shown` is None, it shows only on a terminal."""
    from tqdm import tqdm

    return tqdm(items, disable=None if is_shown is None else not is_shown, **appearance)
