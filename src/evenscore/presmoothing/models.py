"""What a user can ask of log-linear presmoothing."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, TypeAlias

from evenscore.errors import SettingError
from evenscore.options import MAX_DEGREE, choice, is_sequence, number, whole_number

Degrees: TypeAlias = tuple[int, int, int, int]
FIT_CRITERIA = ("aic", "bic", "lrt", "lrt-last")
EQUATING_CRITERIA = ("asee", "pre")
CRITERIA = (*FIT_CRITERIA, *EQUATING_CRITERIA)


@dataclass(frozen=True, kw_only=True)
class Irregularities:
    """Terms that keep a real feature of the scores from being smoothed away.

    Each score in `lumps` keeps its own frequency. The scores in `teeth`, such as the teeth or the
    gaps of formula scores, keep their total frequency and their first `teeth_degree` moments.
    The `second_` terms do the same for the anchor, or for Y in a table of X by Y.
    """

    lumps: Sequence[float] = ()
    teeth: Sequence[float] = ()
    second_lumps: Sequence[float] = ()
    second_teeth: Sequence[float] = ()
    teeth_degree: int = 0

    def __post_init__(self) -> None:
        for name in ("lumps", "teeth", "second_lumps", "second_teeth"):
            scores = getattr(self, name)
            scores = scores if is_sequence(scores) or isinstance(scores, range) else [scores]
            self._set(name, tuple(sorted({number(s, f"Each of {name}") for s in scores})))
        self._set("teeth_degree", whole_number(self.teeth_degree, "teeth_degree", 0, MAX_DEGREE))
        if self.teeth_degree and not (self.teeth or self.second_teeth):
            raise SettingError("teeth_degree does not apply without teeth. List their scores.")

    def _set(self, name: str, value: Any) -> None:
        object.__setattr__(self, name, value)


@dataclass(frozen=True)
class LogLinear(Irregularities):
    """A polynomial log-linear model, which keeps `degree` moments of the score.

    In a table of two scores, `second` is the degree of the anchor or of Y (default: the same), and
    `cross` the highest powers in their products (default: (1, 1), which keeps the correlation).
    """

    degree: int
    second: int | None = None
    cross: tuple[int, int] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set("degree", whole_number(self.degree, "A degree", 1, MAX_DEGREE))
        if self.second is not None:
            self._set("second", whole_number(self.second, "A degree", 1, MAX_DEGREE))
        if self.cross is None:
            return
        if not is_sequence(self.cross) or len(self.cross) != 2:
            raise SettingError(f"cross must be two degrees, such as (1, 1), not {self.cross!r}.")
        cross = tuple(whole_number(d, "A cross degree", 0, MAX_DEGREE) for d in self.cross)
        self._set("cross", cross)
        if cross[0] > self.degree or cross[1] > (self.second or self.degree):
            raise SettingError(
                f"The cross degrees {cross} exceed their marginal degrees. Lower the former."
            )
        if min(cross) == 0 < max(cross):
            raise SettingError(f"The cross degrees {cross} hold no product. Use (0, 0) for none.")

    def degrees(self, is_bivariate: bool) -> Degrees:
        if is_bivariate:
            return (self.degree, self.second or self.degree, *(self.cross or (1, 1)))
        if self.second is not None or self.cross is not None:
            raise SettingError(
                "A second degree and cross degrees do not apply to a sample with one score. "
                f"Presmooth it with one degree, such as {self.degree}."
            )
        return (self.degree, 0, 0, 0)


@dataclass(frozen=True)
class Search(Irregularities):
    """Choose the degrees from the data: the marginal ones first, then the cross ones.

    `alpha` is the overall level of the likelihood-ratio tests. `score_weights`, one for each score
    of X, weight the mean SEE that "asee" minimises.
    """

    criterion: str = "aic"
    _: KW_ONLY
    max_degree: int = 6
    max_cross: int | None = None
    alpha: float = 0.05
    score_weights: Sequence[float] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        choice(self.criterion, CRITERIA, "The criterion")
        self._set("max_degree", whole_number(self.max_degree, "max_degree", 1, MAX_DEGREE))
        if self.max_cross is not None:
            self._set("max_cross", whole_number(self.max_cross, "max_cross", 0, MAX_DEGREE))
        self._set("alpha", number(self.alpha, "alpha", 1e-12, 0.5))
        if self.score_weights is None:
            return
        if self.criterion != "asee":
            raise SettingError("score_weights apply to the criterion 'asee' alone. Leave them out.")
        weights = tuple(number(w, "Each score weight", 0) for w in self.score_weights)
        if not any(weights):
            raise SettingError("Every score weight is zero. Give some score a positive weight.")
        self._set("score_weights", weights)


@dataclass(frozen=True, kw_only=True)
class Averaged(Irregularities):
    """What "auto" does: average each linked distribution's models over the degrees.

    By default, the highest degree grows with the number of examinees.
    """

    max_degree: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.max_degree is not None:
            self._set("max_degree", whole_number(self.max_degree, "max_degree", 2, MAX_DEGREE))


Presmoothing: TypeAlias = LogLinear | Search | Averaged | None
