"""Test score equating: making the scores on two forms of a test interchangeable."""

from evenscore import irt
from evenscore.designs.cb import CB
from evenscore.designs.eg import EG
from evenscore.designs.neat import NEAT
from evenscore.designs.nec.design import NEC
from evenscore.designs.sg import SG
from evenscore.equating.equate import average, equate
from evenscore.equating.result import Equating
from evenscore.errors import DataError, EvenscoreError, EvenscoreWarning, FitError, SettingError
from evenscore.files.loading import load
from evenscore.files.reading import read_table
from evenscore.files.scoring.convert import convert_file
from evenscore.inference.bootstrap import Bootstrap, bootstrap
from evenscore.inference.compare import Comparison, compare
from evenscore.inference.fit import model_fit
from evenscore.inference.invariance import Invariance, invariance
from evenscore.inference.sensitivity import Sensitivity, sensitivity
from evenscore.irt import IRT
from evenscore.presmoothing.models import Averaged, LogLinear, Search
from evenscore.report.simulations import plot_simulation
from evenscore.scaling.chains import chain
from evenscore.scaling.cuts import cut_score
from evenscore.scaling.scales import scale
from evenscore.scores.layouts import from_wide, split_forms
from evenscore.scores.ranges import ScoreRange
from evenscore.simulation import populations
from evenscore.simulation.planning import SamplePlan, plan
from evenscore.simulation.simulate import simulate
from evenscore.version import __version__

__all__ = [
    "CB",
    "EG",
    "IRT",
    "NEAT",
    "NEC",
    "SG",
    "Averaged",
    "Bootstrap",
    "Comparison",
    "DataError",
    "Equating",
    "EvenscoreError",
    "EvenscoreWarning",
    "FitError",
    "Invariance",
    "LogLinear",
    "SamplePlan",
    "ScoreRange",
    "Search",
    "Sensitivity",
    "SettingError",
    "__version__",
    "average",
    "bootstrap",
    "chain",
    "compare",
    "convert_file",
    "cut_score",
    "equate",
    "from_wide",
    "invariance",
    "irt",
    "load",
    "model_fit",
    "plan",
    "plot_simulation",
    "populations",
    "read_table",
    "scale",
    "sensitivity",
    "simulate",
    "split_forms",
]
