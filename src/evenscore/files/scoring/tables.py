"""Scoring workbooks, Parquet and the statistical packages' files."""

import io
import warnings
from collections.abc import Callable
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from evenscore.atomic import whole_file
from evenscore.errors import DataError, warn
from evenscore.files.formats import damage_reported
from evenscore.files.reading import read_as_stored, read_bytes, read_table
from evenscore.files.scoring.scorer import Scorer
from evenscore.files.writing import table_bytes, write_files

Out: TypeAlias = str | PathLike[str]


def _read(scorer: Scorer, path: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The data with missing values honoured, and their new columns."""
    frame = read_table(path, [scorer.score])
    scores = frame.iloc[:, scorer.place_among(list(frame.columns))]
    return frame, pd.DataFrame(scorer.columns(scores), frame.index)


def score_as_table(scorer: Scorer, path: Path, out: Out) -> None:
    """Into another format, which can hold only the column names and the values."""
    added, cells = _read(scorer, path)[1], read_as_stored(path, [scorer.score])
    write_files({str(out): table_bytes(cells.convert_dtypes().join(added), out)})


def _workbook(scorer: Scorer, path: Path, out: Out) -> None:
    import openpyxl

    frame, added = _read(scorer, path)
    with warnings.catch_warnings(record=True) as dropped, damage_reported(path):
        warnings.simplefilter("always", UserWarning)
        book = openpyxl.load_workbook(path, keep_vba=path.suffix.lower() == ".xlsm", rich_text=True)
    for warning in dropped:
        warn(f"{path}: {warning.message}")
    sheet = book[frame.attrs["sheet"]]
    merged = [
        c.max_col for c in sheet.merged_cells.ranges if c.max_row >= frame.attrs["header_row"]
    ]
    for column, (name, values) in enumerate(added.items(), max([frame.shape[1], *merged]) + 1):
        for row, value in {frame.attrs["header_row"]: name, **values.dropna().to_dict()}.items():
            if sheet.cell(row, column).value is not None:
                raise DataError(
                    f"The column after the data in {path} is not empty. Name or clear it."
                )
            sheet.cell(row, column, value)
    with whole_file(out) as file:
        book.save(content := io.BytesIO())
        file.write(content.getbuffer())


def _parquet(scorer: Scorer, path: Path, out: Out) -> None:
    import pyarrow as pa
    from pyarrow import parquet

    read_bytes(path, 0)
    with damage_reported(path), parquet.ParquetFile(path) as source, whole_file(out) as file:
        schema, done = source.schema_arrow, 0
        place = scorer.place_among(schema.names)
        schema = pa.schema(
            [*schema, *((name, pa.float64()) for name in scorer.added)], schema.metadata
        )
        with parquet.ParquetWriter(file, schema) as writer:
            for batch in source.iter_batches():
                rows = pd.RangeIndex(done + 1, (done := done + len(batch)) + 1, name="row")
                added = scorer.columns(batch[place].to_pandas().set_axis(rows)).values()
                columns = [*batch.columns, *(pa.array(v, from_pandas=True) for v in added)]
                writer.write_batch(pa.record_batch(columns, schema=schema))


def _statistical(kind: str, kept: dict[str, str], scorer: Scorer, path: Path, out: Out) -> None:
    """`kept` names what the writer takes, and where the reader put it."""
    import pyreadstat

    added = _read(scorer, path)[1]
    as_stored = {"user_missing": True, "disable_datetime_conversion": True}
    cells, meta = getattr(pyreadstat, f"read_{kind}")(io.BytesIO(read_bytes(path)), **as_stored)
    options: dict[str, Any] = {name: getattr(meta, source) for name, source in kept.items()}
    options |= {"compress": True} if path.suffix.lower() == ".zsav" else {}
    scored, write = (
        cells.join(added.set_axis(added.index - 1)),
        getattr(pyreadstat, f"write_{kind}"),
    )
    with whole_file(out) as file:
        try:
            write(scored, file.name, meta.file_label or "", **options)
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
            raise OSError(str(error)) from None


_LABELS = {
    "column_labels": "column_names_to_labels",
    "variable_value_labels": "variable_value_labels",
    "variable_format": "original_variable_types",
}
_SPSS = {
    "note": "notes",
    **{name: name for name in ("missing_ranges", "variable_display_width", "variable_measure")},
}
IN_PLACE: dict[str, Callable[[Scorer, Path, Out], None]] = {
    **dict.fromkeys((".xlsx", ".xlsm"), _workbook),
    ".parquet": _parquet,
    **dict.fromkeys((".sav", ".zsav"), partial(_statistical, "sav", _LABELS | _SPSS)),
    ".dta": partial(_statistical, "dta", _LABELS | {"missing_user_values": "missing_user_values"}),
}
