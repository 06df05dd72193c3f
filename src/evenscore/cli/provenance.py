"""The command and the files behind a result, and finding those files again."""

import hashlib
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import click

_OUTPUT_OPTIONS = ("--out", "--report", "--show")


class Recorded(click.Command):
    """Keeps its words, less those that only say where the result goes."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta["words"] = ["evenscore", str(self.name), *_without_outputs(args)]
        return super().parse_args(ctx, args)


def _without_outputs(words: Sequence[str]) -> list[str]:
    return [
        word
        for before, word in zip(["", *words], words, strict=False)
        if before not in _OUTPUT_OPTIONS and word.split("=")[0] not in (*_OUTPUT_OPTIONS, "--json")
    ]


def _digest(path: Path) -> str | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def provenance(paths: Iterable[str]) -> dict[str, Any]:
    """Of the command that is running. A pipe cannot be read twice, so it has no hash."""
    paths = list(dict.fromkeys(paths))
    with ThreadPoolExecutor(2) as pool:
        digests = pool.map(_digest, map(Path, paths))
    inputs = [{"path": p, "sha256": d} for p, d in zip(paths, digests, strict=True) if d]
    return {"command": click.get_current_context().meta["words"], "inputs": inputs}


def places_of(path: str, folders: Sequence[Path]) -> list[Path]:
    return [Path(path), *(folder / name for folder in folders for name in (path, Path(path).name))]


def found_again(path: str, record: dict[str, Any], folders: Sequence[Path]) -> str | None:
    """An input, where it was or in one of these folders, if it has not changed."""
    digests = [known["sha256"] for known in record["inputs"] if known["path"] == path]
    return next(
        (str(p) for p in places_of(path, folders) if digests and _digest(p) in digests), None
    )
