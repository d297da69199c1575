from . import filters as filters, search as search
from ._utils.messages import InputError as InputError
from .app.comparison.compare import Comparison as Comparison, compare as compare
from .app.panel.panel import Panel as Panel
from .app.panel.rule import Rule as Rule
from .app.reading.read import read as read
from .app.selection.result import Selection as Selection
from .app.selection.select import select as select
from .assessment import Assessment as Assessment, assess as assess
from .datasets import Dataset as Dataset, load as load, simulate as simulate
from .evaluate import (
    DealtFolds as DealtFolds,
    KNNEvaluator as KNNEvaluator,
    SVMEvaluator as SVMEvaluator,
)
from .preprocess import LogCPM as LogCPM
from .report.selection.writer import write_results as write_results
from .selectors import (
    FNRO as FNRO,
    MPAC as MPAC,
    Hybrid as Hybrid,
    PanelSelector as PanelSelector,
    RankedPanel as RankedPanel,
    SmallestPanel as SmallestPanel,
)
