"""Reading workbooks and statistical packages' files, each through its own library."""

import io
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from evenscore.errors import DataError, EvenscoreError
from evenscore.files.delimited import MISSING_WORDS, header_row
from evenscore.options import some_of
from evenscore.scores.columns import column_key

_HEAD_ROWS = 200


def _workbook(content: bytes, name: str, wanted: Sequence[str], as_stored: bool) -> pd.DataFrame:
    """The one sheet that has the wanted columns. The index holds each row's number in it."""
    with warnings.catch_warnings():
        # The reader warns about how pandas calls it, which is nothing that a user can mend.
        warnings.filterwarnings("ignore", "The default load_merged_cells")
        sheets = pd.read_excel(
            io.BytesIO(content),
            sheet_name=None,
            header=None,
            engine="calamine",
            dtype=object,
            keep_default_na=False,
            na_values=[""] if as_stored else MISSING_WORDS,
        )
    keys = {column_key(column) for column in wanted}
    headers = {
        title: header_row(sheet[:_HEAD_ROWS].fillna("").to_numpy().tolist(), keys)
        for title, sheet in sheets.items()
        if not sheet.empty
    }
    if not headers:
        raise DataError(f"{name} is empty. It needs a row of column names, and rows of scores.")
    most = max(named for _, (named, _) in headers.values())
    titles = [title for title, (_, (named, _)) in headers.items() if named == most]
    if len(titles) > 1 and (most or not keys):
        raise DataError(
            f"The sheets {some_of(map(repr, titles))} of {name} could each be the data. Save the "
            "one that you mean as a file of its own."
        )
    sheet, row = sheets[titles[0]], headers[titles[0]][0]
    frame = sheet[row + 1 :].infer_objects()
    frame.columns = pd.Index([str(cell).strip() for cell in sheet.iloc[row].fillna("")])
    frame.index = pd.Index(frame.index + 1, name="row")
    frame.attrs = {"sheet": titles[0], "header_row": row + 1}
    return frame


def _numbered(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1, name="row"))


def _parquet(content: bytes, name: str, wanted: Sequence[str], as_stored: bool) -> pd.DataFrame:
    # Without nullable types, a missing cell would turn a column of long numbers into floats.
    frame = pd.read_parquet(io.BytesIO(content), dtype_backend="numpy_nullable")
    is_data = frame.index.names != [None] or frame.index.dtype.kind not in "iu"
    return _numbered(frame.reset_index(allow_duplicates=True) if is_data else frame)


def _statistical(kind: str) -> Callable[[bytes, str, Sequence[str], bool], pd.DataFrame]:
    def read(content: bytes, name: str, wanted: Sequence[str], as_stored: bool) -> pd.DataFrame:
        """Declared missing values become empty cells, and value labels are not applied."""
        import pyreadstat

        reader: Any = getattr(pyreadstat, f"read_{kind}")
        codes = {"user_missing": True} if as_stored and kind != "xport" else {}
        return _numbered(reader(io.BytesIO(content), **codes)[0])

    return read


READERS = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), _workbook),
    ".parquet": _parquet,
    **dict.fromkeys((".sav", ".zsav"), _statistical("sav")),
    ".dta": _statistical("dta"),
    ".sas7bdat": _statistical("sas7bdat"),
    ".xpt": _statistical("xport"),
}


@contextmanager
def damage_reported(path: Path) -> Iterator[None]:
    try:
        yield
    except (EvenscoreError, ImportError, MemoryError):
        raise
    except Exception as error:  # The libraries' errors share no narrower base.
        raise DataError(
            f"{path} cannot be read as a {path.suffix} file ({error}). Check its extension, or save it again."
        ) from None
