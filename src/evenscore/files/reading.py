"""Reading a table of examinees from a file."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import pandas as pd

from evenscore.errors import DataError
from evenscore.files.delimited import HEAD_BYTES, read_delimited
from evenscore.files.formats import READERS, damage_reported
from evenscore.options import choice


def read_bytes(path: str | PathLike[str], most: int = -1) -> bytes:
    try:
        with Path(path).open("rb") as file:
            return file.read(most)
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}. Check the path.") from None


def read_table(
    path: str | PathLike[str],
    columns: Sequence[str] = (),
    *,
    labels: Sequence[str] = (),
    decimal: str | None = None,
) -> pd.DataFrame:
    """Read a CSV, TSV, Excel, Parquet, SPSS, Stata or SAS file, so that messages about it name its lines.

    The `columns` that you need mark the header, where a title stands above it. Those in `labels`,
    such as forms or schools, are kept as text. `decimal` is "." or ",", for numbers such as 1,234
    that can be read either way.
    """
    if decimal is not None:
        choice(decimal, (".", ","), "decimal")
    if (suffix := Path(path).suffix.lower()) in READERS:
        with damage_reported(Path(path)):
            frame = READERS[suffix](read_bytes(path), str(path), [*columns, *labels], False)
    else:
        # pandas reads a path on several cores, but a pipe can be opened only once.
        file = Path(path).absolute() if Path(path).is_file() else None
        content = read_bytes(path, HEAD_BYTES if file else -1)
        frame = read_delimited(content, file, str(path), columns, labels, decimal)
    if len(frame.columns) and frame.iloc[:, 0].hasnans:
        frame = frame.dropna(how="all") if len(frame.columns) > 1 else _trimmed(frame)
    frame.attrs["file"] = str(path)
    return frame


def read_as_stored(path: Path, columns: Sequence[str]) -> pd.DataFrame:
    """A file that is not text, with its codes for missing values left as they are."""
    with damage_reported(path):
        return READERS[path.suffix.lower()](read_bytes(path), str(path), columns, True)


def _trimmed(frame: pd.DataFrame) -> pd.DataFrame:
    """In a file of one column, a blank line is a missing score, unless only blank lines follow."""
    return frame.loc[: frame.last_valid_index()]
