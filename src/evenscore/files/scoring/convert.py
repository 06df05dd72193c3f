"""Which way a file is scored, by its format and that of the output."""

from os import PathLike
from pathlib import Path

from evenscore.equating.result import Equating
from evenscore.files.formats import READERS
from evenscore.files.scoring.scorer import Scorer
from evenscore.files.scoring.tables import IN_PLACE, score_as_table
from evenscore.files.scoring.text import score_text
from evenscore.files.writing import TABLE_FORMATS, check_output
from evenscore.options import choice, refuse


def convert_file(
    fit: Equating,
    path: str | PathLike[str],
    *,
    score: str,
    out: str | PathLike[str],
    decimal: str | None = None,
) -> tuple[int, int]:
    """Write a file again, with the column `equated` and, given a scale, `scale` and `reported`.

    Returns how many rows were converted, and how many had no score and got empty cells.
    """
    suffix, scorer = Path(path).suffix.lower(), Scorer(fit, score, str(path))
    if suffix not in READERS:
        check_output(out, sorted({".csv", ".tsv", ".txt", suffix} - {""}), [path])
        score_text(scorer, Path(path), out, decimal and choice(decimal, (".", ","), "decimal"))
    else:
        refuse("to a file that is not text", decimal=decimal)
        check_output(out, sorted({*TABLE_FORMATS, *IN_PLACE.keys() & {suffix}}), [path])
        is_same = Path(out).suffix.lower() == suffix
        (IN_PLACE[suffix] if is_same else score_as_table)(scorer, Path(path), out)
    return scorer.tally[True], scorer.tally[False]
