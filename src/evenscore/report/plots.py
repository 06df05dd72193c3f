"""Plots on matplotlib. Each takes and returns axes."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from evenscore.equating.arc import Identity
from evenscore.equating.result import Equating
from evenscore.errors import SettingError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_STYLES = ("-", "--", "-.", ":")


def plain(text: object) -> str:
    """Without the dollar signs that would start a formula."""
    return str(text).replace("$", r"\$")


def _axes(ax: "Axes | None") -> "Axes":
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    ax.grid(alpha=0.25)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def plot_equating(fit: Equating, ax: "Axes | None" = None) -> "Axes":
    ax, conversion = _axes(ax), fit.conversion
    identity = Identity(conversion.source, conversion.target)(fit.scores[None])[0]
    change, supported = fit.equated - identity, ~fit.details.no_data()
    (line,) = ax.plot(
        fit.scores, np.where(supported, change, np.nan), label="equated less the identity"
    )
    if not supported.all():
        ax.plot(fit.scores, change, ":", color=line.get_color(), label="no examinee near")
    limits = fit.lower - identity, fit.upper - identity
    ax.fill_between(
        fit.scores, *limits, color=line.get_color(), alpha=0.2, linewidth=0, label="95% limits"
    )
    ax.axhline(0, color="0.4", linewidth=0.8)
    start, end = "YX" if fit.inverted else "XY"
    ax.set(xlabel=f"score on {start}", ylabel=f"points of {end}")
    ax.legend(frameon=False, fontsize="small")
    return ax


def plot_lines(table: pd.DataFrame, title: str = "", ax: "Axes | None" = None) -> "Axes":
    """A line for each column, over the index. Sample sizes get a logarithmic axis."""
    ax = _axes(ax)
    for i, (name, values) in enumerate(table.items()):
        marker = "o" if len(table) < 12 else None
        ax.plot(
            table.index,
            values,
            _STYLES[i % len(_STYLES)],
            marker=marker,
            markersize=4,
            label=plain(name),
        )
    if table.index.name == "size" and table.index.dtype.kind in "iuf":
        ax.set_xscale("log")
    elif table.index.dtype.kind in "iuf":
        ax.locator_params(axis="x", nbins=6)
    ax.set(title=plain(title), xlabel=plain(table.index.name))
    ax.legend(frameon=False, fontsize="small")
    return ax


def plot_simulation(
    results: pd.DataFrame, measure: str = "rmse", *, ax: "Axes | None" = None
) -> "Axes":
    """Each method's measure: by score for one condition, and else by size, averaged over populations."""
    rows = results[(results["measure"] == measure) & (results["detail"] == "")]
    if rows.empty:
        raise SettingError(f"The results have no measure {measure!r} to plot.")
    is_single = len(rows.groupby(["population", "size"])) == 1 and rows["score"].notna().any()
    rows = rows if is_single else rows[rows["score"].isna()]
    return plot_lines(
        rows.pivot_table("value", "score" if is_single else "size", "method"), measure, ax
    )
