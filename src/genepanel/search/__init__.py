"""Population-based optimisers that minimise a fitness over the unit cube."""

from genepanel.search.base import Optimiser
from genepanel.search.baselines import (
    AOA,
    EO,
    GWO,
    PSO,
    WSO,
    Bat,
    LocalSearch,
    RandomSearch,
    RandomSizes,
)
from genepanel.search.crossover import with_crossover
from genepanel.search.loop import Search
from genepanel.search.mpa import MPA
from genepanel.search.nro import GNR, NRO, PrintedNRO

OPTIMISERS: dict[str, type[Optimiser]] = {
    "nro": NRO,
    "nro_printed": PrintedNRO,
    "gnr": GNR,
    "mpa": MPA,
    "aoa": AOA,
    "bat": Bat,
    "pso": PSO,
    "wso": WSO,
    "eo": EO,
    "gwo": GWO,
    "random": RandomSearch,
    "random_sizes": RandomSizes,
    "local": LocalSearch,
}

__all__ = [
    "AOA", "EO", "GNR", "GWO", "MPA", "NRO", "OPTIMISERS", "PSO", "WSO", "Bat",
    "LocalSearch", "Optimiser", "PrintedNRO", "RandomSearch", "RandomSizes", "Search",
    "with_crossover",
]  # fmt: skip
