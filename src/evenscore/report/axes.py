"""What every plot does with its matplotlib axes."""

from typing import TYPE_CHECKING

from evenscore.report.layout import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

STYLES = ("-", "--", "-.", ":")


def plain(text: object) -> str:
    """Without the dollar signs that would start a formula, or characters that SVG cannot hold."""
    return printable(text).replace("$", r"\$")


def prepared(ax: "Axes | None") -> "Axes":
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    ax.grid(alpha=0.25)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def finished(ax: "Axes", across: str, up: str) -> "Axes":
    ax.set(xlabel=across, ylabel=up)
    ax.legend(fontsize="small", edgecolor="none", framealpha=0.75)
    return ax
