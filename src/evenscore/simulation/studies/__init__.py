"""Published simulation studies, and the scorecard of the defaults."""

from evenscore.simulation.studies import (
    bandwidth,
    counterbalanced,
    defaults,
    presmoothing,
    propensity,
)

STUDIES = {
    module.__name__.rpartition(".")[2]: module.run
    for module in (bandwidth, presmoothing, propensity, counterbalanced, defaults)
}
