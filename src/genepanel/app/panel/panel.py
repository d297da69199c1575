"""The `Panel` class, which saves, loads, applies and adapts a fitted model."""

import errno
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import msgspec
import pandas as pd
from msgspec.structs import replace

from genepanel._utils.messages import InputError
from genepanel.app.panel import version_1
from genepanel.app.panel.adapt import compute_adapted_fields
from genepanel.app.panel.cut_off import CutOff
from genepanel.app.panel.predict import MatchedSamples, predict_samples
from genepanel.app.panel.record import VERSION, Header, PanelRecord
from genepanel.app.panel.rule import Rule, build_rule
from genepanel.app.reading.gene_index import stringify_columns


def get_panel_file(path: str | Path) -> Path:
    """Return `path`, or its ``panel.json`` if it is a directory."""
    return Path(path, "panel.json") if Path(path).is_dir() else Path(path)


class Panel(PanelRecord, frozen=True, kw_only=True, omit_defaults=True):
    """A fitted gene panel and classifier, serialisable as ``panel.json``.

    Attributes
    ----------
    genes : list of str
        The panel's genes.
    classes : list
        The classes that it distinguishes.
    notes : list of str
        A warning if the verdict of `select` was "none" or "confounded"; and after
        `adapt`, what was assumed and how far to trust the result.

    Examples
    --------
    >>> import genepanel as gp
    >>> colon = gp.load("colon")
    >>> X, y = colon.X[:50], colon.y[:50]
    >>> panel = gp.Panel.of(gp.PanelSelector(3).fit(X, y), X, y)
    >>> panel.predict(colon.X[50:]).columns.tolist()
    ['prediction', 'probability of Normal', 'probability of Tumor', 'note']
    """

    def with_selection(self, record: dict[str, Any]) -> Self:
        """Return a copy with `record` as its selection metadata."""
        return replace(self, selection=record)

    def with_cut_off(self, cut_off: CutOff) -> Self:
        """Return a copy that uses `cut_off` as its decision threshold."""
        return replace(self, cut_off=cut_off)

    def with_symbols(self, symbols: pd.Series | None) -> Self:
        """Return a copy with `symbols` added for its panel and reference genes."""
        if symbols is None:
            return self
        symbol_by_gene = {
            g: str(symbols.get(g, "")) for g in self.genes + self.reference
        }
        new_symbols = {
            gene: symbol for gene, symbol in symbol_by_gene.items() if symbol
        }
        return replace(self, symbols=new_symbols | self.symbols)

    @classmethod
    def of(cls, model: Any, X: pd.DataFrame, y: Any) -> Self:
        """Return the panel of `model`, alone or after `LogCPM`, fitted on `X` and `y`.

        The genes of X are matched by name to those that the model was fitted on. A
        classifier that the file cannot reproduce exactly raises ValueError: `Hybrid`'s
        `evaluator` must be a linear ``SVC``, or a ``KNeighborsClassifier`` with only
        ``n_neighbors`` set. An X with other values than in training raises it too.
        """
        # This imports scikit-learn and Numba, which predicting does without.
        from genepanel.app.panel.extraction import extract_fields

        return cls(**extract_fields(model, X, y))

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Load a panel from `path`: a ``panel.json``, or its directory."""
        file_path = get_panel_file(path)
        try:
            json_content = json.loads(file_path.read_bytes())
            if msgspec.convert(json_content, Header).version == 1:
                json_content = version_1.migrate_keys(json_content)
            # Version 3 only adds optional keys to version 2.
            return msgspec.convert(json_content | {"version": VERSION}, cls)
        except (ValueError, msgspec.ValidationError, RecursionError) as error:
            raise InputError(
                f"{file_path} is not a valid panel.json: {error}."
            ) from None

    def to_json(self) -> str:
        """Serialise the panel to a JSON string, in the ``panel.json`` format."""
        return json.dumps(msgspec.to_builtins(self), indent=1, allow_nan=False) + "\n"

    def save(self, path: str | Path) -> None:
        """Write the panel to `path` atomically; raise FileExistsError if it exists."""
        file_path = Path(path)
        try:
            if file_path.exists(follow_symlinks=False):
                raise FileExistsError(errno.EEXIST, "File exists")
            with TemporaryDirectory(dir=file_path.parent, prefix=".") as directory:
                temporary_file = Path(directory, file_path.name)
                temporary_file.write_text(self.to_json(), encoding="utf-8")
                temporary_file.rename(file_path)
        except OSError as error:  # name the destination, not the temporary file
            raise OSError(error.errno, error.strerror, str(file_path)) from None

    def predict(
        self,
        X: pd.DataFrame,
        *,
        annotation: pd.Series | None = None,
        gene_columns: Mapping[str, str] | None = None,
    ) -> pd.DataFrame:
        """Return the prediction, any probabilities and a note for each row of `X`.

        Genes are matched by name, and each sample is predicted by itself. An outlier
        has only the note. A cohort that was measured in another way raises ValueError,
        and needs `adapt`. If the verdict of `select` was "none" or "confounded", each
        prediction's note says so.

        Parameters
        ----------
        X : DataFrame of shape (n_samples, n_genes)
        annotation : Series, optional
            The symbol of each column of X, such as a `Dataset`'s ``symbols``. Of
            several probes for a symbol, the most expressed in X is taken.
        gene_columns : mapping, optional
            The column of X for a gene of the panel, such as ``{"TP53": "TP53#2"}``.
            Required if its name is repeated and the values cannot decide.
        """
        samples = MatchedSamples(self, X, annotation, gene_columns or {})
        return predict_samples(samples).table

    def rule(self) -> Rule:
        """Return the panel as a `Rule`: spreadsheet formulas and a cut-off.

        They start from the values as measured, and predict as `predict` does, but
        without its checks for outliers. A kNN panel has none, and says so.
        """
        return build_rule(self)

    def adapt(
        self,
        X_new: pd.DataFrame,
        y: Any = None,
        values: str | None = None,
        reference: str | Sequence[str] | None = None,
        *,
        class_proportions: str | Mapping[Any, float] | None = None,
        annotation: pd.Series | None = None,
        gene_columns: Mapping[str, str] | None = None,
    ) -> Self:
        """Return a copy of the panel, adapted to the platform of `X_new`.

        The genes and the model stay. Read the new panel's `notes`.

        Parameters
        ----------
        X_new : DataFrame of shape (n_samples, n_genes)
            It needs only the panel's genes and the reference genes.
        y : Series or array-like, optional
            The classes of some or all of the samples; None or NaN where unknown. Three
            of each class serve well. Unless every class has a labelled sample, `values`
            and `class_proportions` are required.
        values : "log", "linear", "counts" or "ct", optional
            Ct and ΔCt must be declared. With labels of every class, the other types are
            inferred where the values decide, and asked for where they do not.
        reference : sequence of str, optional
            Stable genes, to whose mean logarithm each sample is normalised. By default
            Ct values and counts keep the panel's own, if `X_new` has them all.
        class_proportions : "equal" or mapping, optional
            The approximate fraction of each class among the unlabelled samples, such as
            ``{"tumour": 0.3, "normal": 0.7}``. Every class must be present. The values
            cannot confirm this: a cohort of one class declared "equal" is split.
        annotation, gene_columns : optional
            As in `predict`. The new panel keeps to the probes chosen now.

        Examples
        --------
        >>> import genepanel as gp
        >>> old, new = (gp.simulate([30, 30], effect=2, random_state=s) for s in (0, 1))
        >>> panel = gp.Panel.of(gp.PanelSelector(4).fit(old.X, old.y), old.X, old.y)
        >>> ct = 28 - new.X[panel.genes]
        >>> labels = new.y.groupby(new.y).head(3)
        >>> adapted = panel.adapt(ct.loc[labels.index], labels, values="ct")
        >>> y_pred = adapted.predict(ct.drop(labels.index)).prediction
        >>> bool((y_pred == new.y.drop(labels.index)).mean() > 0.9)
        True
        """
        adapted_fields = compute_adapted_fields(
            self,
            stringify_columns(X_new),
            y,
            values,
            reference,
            annotation,
            class_proportions,
            gene_columns or {},
        )
        return replace(self, **adapted_fields)
