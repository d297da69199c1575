"""Wrap the R objects that rdata parses, and convert them lazily.

rdata's own conversion is not used: it drops the classes that it does not know, and
fails on a whole file for one member. Here a member is converted only when it is used.
"""

import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from genepanel.app.io import source
from genepanel.app.io.source import decode_text, report_decoding_errors

EXPORT_HINT = "In R, save only the expression values, as a matrix or data frame."
NUMERIC_TYPES = "INT", "REAL"
ENCODING_FLAGS = {1 << 2: "cp1252", 1 << 3: "utf-8"}  # R's LATIN1_MASK and UTF8_MASK
TIME_UNITS: dict[str, Any] = {"Date": "D", "POSIXct": "s"}
# Classes whose stored numbers are the values themselves.
TRANSPARENT_CLASSES = {
    *("AsIs", "array", "matrix", "double", "integer", "numeric", "logical", "noquote"),
    *("table", "xtabs", "ts", "mts", "difftime", "hms", "units"),
    *("labelled", "haven_labelled", "vctrs_vctr"),
}


@dataclass(frozen=True, eq=False)
class RValue:
    """A parsed R object. An absent member or attribute is `NULL`, which is falsy."""

    node: Any = None
    encoding: str | None = None  # of the strings that are not flagged with their own

    def __bool__(self) -> bool:
        return self.type not in ("NILVALUE", "SYM")  # A NULL slot is a special symbol.

    @property
    def type(self) -> str:
        return "NILVALUE" if self.node is None else self.node.info.type.name

    @cached_property
    def attributes(self) -> dict[str, RValue]:
        """The attributes, which for an S4 object are its slots."""
        return dict(self._iterate_pairs(self.node.attributes)) if self else {}

    @property
    def classes(self) -> list[str]:
        return self.get_attribute("class").to_strings() or []

    @property
    def class_name(self) -> str:
        """The R class name, or else the implicit class, for error messages."""
        class_by_type = {
            "STR": "character",
            "LGL": "logical",
            "CPLX": "complex",
            "VEC": "list",
        }
        implicit_class = class_by_type.get(self.type, "numeric")
        if dimension_count := len(self.shape):
            implicit_class += " matrix" if dimension_count == 2 else " array"
        return next((name for name in self.classes if name != "AsIs"), implicit_class)

    @property
    def shape(self) -> tuple[int, ...]:
        """The dimensions of an array, or of an object of the package Matrix."""
        dimensions = self.get_attribute("dim") or self.get_attribute("Dim")
        return (
            tuple(dimensions.node.value.data.tolist())
            if dimensions.type == "INT"
            else ()
        )

    @cached_property
    def items(self) -> list[tuple[str, RValue]]:
        """The (name, value) pairs of a list or environment, with any duplicates."""
        if self.type == "VEC":
            members = [self._wrap_node(node) for node in self.node.value]
            names = self.get_attribute("names").to_strings() or []
            return list(zip(names + [""] * len(members), members, strict=False))
        if self.type == "ENV":
            buckets = [self.node.value.frame, *(self.node.value.hash_table.value or [])]
            return [pair for bucket in buckets for pair in self._iterate_pairs(bucket)]
        return list(self._iterate_pairs(self.node))

    def get_attribute(self, *path: str) -> RValue:
        """Return the nested attribute at `path` (``self@a@b`` in R), or `NULL`."""
        for name in path:
            self = self.attributes.get(name, NULL)
        return self

    def get_member(self, name: str) -> RValue:
        """Return the list member `name` (``self$name`` in R), or `NULL`."""
        return dict(self.items).get(name, NULL)

    def to_strings(self) -> list[str] | None:
        """Convert a character vector to strings, with "" for NA; else return None."""
        if self.type != "STR":
            return None
        return [self._decode_string(node) for node in self.node.value]

    def to_array(self) -> np.ndarray | None:
        """Return a vector as floats or objects; None if its class is unsupported."""
        classes = self.classes
        if self.type == "STR":
            return np.array(self.to_strings(), object)
        if "Rle" in classes:
            values = self.get_attribute("values").to_array()
            run_lengths = self.get_attribute("lengths").to_array()
            if values is None or run_lengths is None:
                return None
            with report_decoding_errors():
                source.check_shape(int(run_lengths.sum()), 1)
                return np.repeat(values, run_lengths.astype(int))
        if self.type not in (*NUMERIC_TYPES, "LGL"):
            return None
        elements = self.node.value
        if "integer64" in classes and self.type == "REAL":
            integers = elements.view(np.int64)
            is_missing = integers == np.iinfo(np.int64).min
            if (np.abs(integers) > 2**53).any():  # A float would round them.
                integers = integers.astype(object)
            return np.where(is_missing, np.nan, integers)
        numbers = np.ma.filled(elements.astype(float, copy=False), np.nan)
        if "factor" in classes:
            level_by_code = dict(
                enumerate(self.get_attribute("levels").to_strings() or [], 1)
            )
            return np.array(
                [level_by_code.get(code, "") for code in numbers.tolist()], object
            )
        for name in TIME_UNITS.keys() & classes:  # as text, so that they are no gene
            dates = pd.to_datetime(numbers, unit=TIME_UNITS[name], errors="coerce")
            return dates.astype(str).to_numpy(object)
        if not TRANSPARENT_CLASSES.issuperset(classes):
            return None
        if self.type == "LGL":
            return np.where(np.isnan(numbers), np.nan, (numbers == 1).astype(object))
        return numbers

    def count_numbers(self) -> int:
        """Return the length of the longest numeric vector within the object."""
        stack, visited_ids, max_length = [self], set(), 0
        while stack:
            value = stack.pop()
            if id(value.node) not in visited_ids:  # An environment can contain itself.
                visited_ids.add(id(value.node))
                if value.type in NUMERIC_TYPES:
                    max_length = max(max_length, len(value.node.value))
                stack += [*value.attributes.values(), *(v for _, v in value.items)]
        return max_length

    def _wrap_node(self, node: Any) -> RValue:
        return RValue(node.referenced_object or node, self.encoding)

    def _iterate_pairs(self, pair_node: Any) -> Iterator[tuple[str, RValue]]:
        while pair_node is not None and pair_node.info.type.name == "LIST":
            symbol = self._wrap_node(pair_node.tag) if pair_node.tag else NULL
            is_named = symbol.type == "SYM"
            name = self._decode_string(symbol.node.value) if is_named else ""
            yield name, self._wrap_node(pair_node.value[0])
            pair_node = pair_node.value[1]

    def _decode_string(self, node: Any) -> str:
        content = node.value if isinstance(node.value, bytes) else b""
        if content.isascii():
            return content.decode()
        encodings = (
            name for flag, name in ENCODING_FLAGS.items() if node.info.gp & flag
        )
        with suppress(LookupError, ValueError):  # The declared encoding can be wrong.
            return content.decode(next(encodings, self.encoding or "utf-8"))
        return decode_text(content)


NULL = RValue()


class _AltrepConstructors(dict[bytes, Any]):
    """rdata's ALTREP constructors, with a size limit on sequences such as 1:n."""

    def __missing__(self, name: bytes) -> Any:
        from rdata.parser import DEFAULT_ALTREP_MAP

        key = b"wrap_real" if name.startswith(b"wrap_") else name  # One serves all.
        if key not in DEFAULT_ALTREP_MAP:
            raise NotImplementedError(f"ALTREP class {name.decode()}")

        def expand_vector(state: Any) -> Any:
            if name.endswith(b"seq"):
                source.check_shape(int(state.value[0]), 1)
            return DEFAULT_ALTREP_MAP[key](state)

        return expand_vector


def parse_r_file(content: bytes) -> RValue:
    """Parse `content` into the object of an .rds file, or the list of an .rda file."""
    from rdata.parser import parse_data  # slow to import

    with report_decoding_errors(EXPORT_HINT), warnings.catch_warnings(action="ignore"):
        try:
            r_data = parse_data(content, altrep_constructor_dict=_AltrepConstructors())
        except NotImplementedError as error:  # such as a vector of raw bytes
            raise NotImplementedError(f"rdata cannot parse it: {error}") from None
    return RValue(r_data.object, r_data.extra.encoding)
