"""Turn gene subsets into cross-validated predictions and metrics."""

from genepanel.evaluate.base import Evaluator
from genepanel.evaluate.folds import DealtFolds
from genepanel.evaluate.knn import KNNEvaluator
from genepanel.evaluate.svm import SVMEvaluator

__all__ = ["DealtFolds", "Evaluator", "KNNEvaluator", "SVMEvaluator"]
