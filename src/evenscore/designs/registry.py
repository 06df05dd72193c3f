"""The designs by name."""

from evenscore.designs.base import Design
from evenscore.designs.cb import CB
from evenscore.designs.eg import EG
from evenscore.designs.neat import NEAT
from evenscore.designs.nec.design import NEC
from evenscore.designs.sg import SG

DESIGNS: dict[str, type[Design]] = {design.name: design for design in (EG, SG, CB, NEAT, NEC)}
