"""What every plot does with its matplotlib axes."""

from typing import TYPE_CHECKING, Any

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
    # Above the axes a legend hides nothing, but a title needs that place.
    above: dict[str, Any] = {
        "loc": "lower left",
        "bbox_to_anchor": (0, 1),
        "ncols": 2,
        "borderaxespad": 0,
    }
    ax.legend(frameon=False, fontsize="small", **({} if ax.get_title() else above))
    return ax
