"""The typed schema of ``panel.json``."""

from typing import Any

from genepanel._classifiers import Count, Finite, Model, Positive, Record
from genepanel._utils.messages import InputError
from genepanel.app.normalisation.normalisers import (
    IDENTITY,
    Measurement,
    Normaliser,
    TrainingCounts,
)
from genepanel.app.panel.adaptation import Adaptation
from genepanel.app.panel.cut_off import UNVERIFIED_SENSITIVITY_NOTE, CutOff
from genepanel.app.panel.drift import ClassMoments, TrainingScale
from genepanel.app.panel.sample_hashes import SampleHashes

FORMAT, VERSION = "genepanel panel", 3
UNRELIABLE_VERDICTS = {
    "none": "select found no evidence of a signal",
    "confounded": "select found the classes confounded with a batch or with depth",
}


class Header(Record, frozen=True):
    """The `format` and `version` keys, validated before the rest of ``panel.json``."""

    format: str
    version: Count

    def __post_init__(self) -> None:
        if self.format != FORMAT:
            raise InputError(f"'format' must be {FORMAT!r}; got {self.format!r}")
        if self.version > VERSION:
            raise InputError(
                f"'version' must be at most {VERSION}; got {self.version}, which needs "
                "a newer genepanel"
            )


class PanelRecord(Record, frozen=True, kw_only=True, omit_defaults=True):
    """The stored fields of a `Panel`, and the properties derived from them."""

    selection: dict[str, Any] | None = None  # the results of `select`
    format: str
    version: int
    method: str
    classes: list[str | bool | int | Finite]
    genes: list[str]
    symbols: dict[str, str] = {}  # noqa: RUF012 (msgspec copies it)
    model: Model
    cut_off: CutOff | None = None  # replaces the model's decision between two classes
    moments: ClassMoments | None  # None in version 1
    floor: Positive | None = None  # for `moments`, if the model's values are linear
    scale: TrainingScale
    training: list[SampleHashes]

    # How a table becomes the model's values. `adapt` replaces these.
    repeated_names: dict[str, list[str]]  # see `GeneIndex.find_preceding_columns`
    counts: TrainingCounts | None  # None unless the values become log-CPM
    measurement: Measurement | None = None
    adaptation: Adaptation | None = None

    def __post_init__(self) -> None:
        if not self.genes or len(set(self.genes)) < len(self.genes):
            raise InputError(f"'genes' must be non-empty and unique; got {self.genes}")
        if len({str(name) for name in self.classes}) < max(len(self.classes), 2):
            raise InputError(
                f"'classes' must have at least 2 names, all unique; got {self.classes}"
            )
        if self.adaptation and not self.moments:
            raise InputError("'adaptation' requires 'moments'; got null")
        if shared_genes := set(self.reference) & set(self.genes):
            raise InputError(
                f"'reference' must not overlap 'genes'; got {shared_genes}"
            )
        for component in self.model, self.cut_off, self.moments, self.adaptation:
            if component is not None:
                component.check_shape(len(self.genes), len(self.classes))

    def __repr__(self) -> str:
        suffix = ", adapted" if self.adaptation else ""
        return f"<Panel of {self.method}{suffix}: {', '.join(self.genes)}>"

    @property
    def normaliser(self) -> Normaliser:
        return self.counts or self.measurement or IDENTITY

    @property
    def reference(self) -> list[str]:
        """The names of the reference genes used for normalisation."""
        return list((self.measurement or IDENTITY).reference)

    @property
    def recorded_genes(self) -> list[str]:
        """The union of `genes`, `reference` and `scale.genes`, in that order."""
        return list(dict.fromkeys([*self.genes, *self.reference, *self.scale.genes]))

    @property
    def renamed_genes(self) -> dict[str, str]:
        """The mapping from panel gene to column name, for genes renamed by `adapt`."""
        return self.adaptation.columns if self.adaptation else {}

    @property
    def platform_scale(self) -> TrainingScale | None:
        """The `TrainingScale` of the adaptation if there is one, else `scale`."""
        return self.adaptation.scale if self.adaptation else self.scale

    @property
    def from_counts(self) -> bool:
        """Whether the panel converts counts to log-CPM."""
        return self.counts is not None

    @property
    def takes_ct(self) -> bool:
        """Whether the panel takes Ct or ΔCt values."""
        return (self.measurement or IDENTITY).values == "ct"

    @property
    def unreliable_verdict(self) -> str | None:
        """The verdict of `select`, if it was "none" or "confounded"."""
        verdict_level = str((self.selection or {}).get("evidence"))
        return verdict_level if verdict_level in UNRELIABLE_VERDICTS else None

    @property
    def warnings(self) -> list[str]:
        """A list with the warning for `unreliable_verdict`; empty if that is None."""
        if (verdict := self.unreliable_verdict) is None:
            return []
        return [
            f"Do not rely on this panel: its verdict was {verdict!r}, since "
            f"{UNRELIABLE_VERDICTS[verdict]}."
        ]

    @property
    def notes(self) -> list[str]:
        if self.adaptation is None:
            return self.warnings
        cut_off_notes = [UNVERIFIED_SENSITIVITY_NOTE] if self.cut_off else []
        return self.warnings + self.adaptation.notes + cut_off_notes
