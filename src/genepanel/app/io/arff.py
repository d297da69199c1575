"""Parse Weka's ARFF. Existing parsers reject the benchmarks' duplicate gene names."""

import re
from dataclasses import replace

import numpy as np

from genepanel._utils.messages import InputError, format_option
from genepanel.app.io.delimited import TablePreview, detect_delimiter, read_body
from genepanel.app.io.table import RawTable

SIGNATURE = rb"(?i)(?:\s*+%.*\n)*+\s*@(relation|attribute)"
QUOTE_OR_COMMENT_PATTERN = re.compile(
    rb"""(?:(?P<comma>,)[ \t]*|(?<!\S))(?P<quote>['"])(?P<value>(?:\\.|[^\\\n])*?)"""
    rb"(?P=quote)|[ \t]*%.*"
)
ATTRIBUTE_PATTERN = re.compile(
    r"""(?im)^\s*@attribute\s+"""
    r"""(?:'((?:\\.|[^\\'])*)'|"((?:\\.|[^\\"])*)"|([^\s{]+))\s*(\{|\w+)"""
)
TEXT_TYPES = "{", "string", "date"  # A brace begins a nominal attribute's values.
SPARSE_ROW_PATTERN = re.compile(rb"(?m)^[ \t]*\{")
WEIGHT_PATTERN = re.compile(rb"(?m)\{[-+\d.eE]+\}[ \t]*$")


def read_arff(text: bytes, decimal: str | None) -> RawTable:
    if decimal == ",":
        raise InputError(f"{format_option('decimal')} must be '.' for ARFF; got ','.")
    if not (data_line := re.search(rb"(?im)^\s*@data[ \t]*(%.*)?$", text)):
        raise InputError("expected an @data line in the ARFF file; got none.")
    if not (
        attributes := ATTRIBUTE_PATTERN.findall(text[: data_line.start()].decode())
    ):
        raise InputError("expected @attribute lines in the ARFF file; got none.")
    column_names = [
        _unescape_string(single_quoted + double_quoted) + bare_name
        for single_quoted, double_quoted, bare_name, _ in attributes
    ]
    type_names = [attribute[-1].lower() for attribute in attributes]
    body = text[data_line.end() :]
    if any(character in body for character in b"%'\""):
        body = QUOTE_OR_COMMENT_PATTERN.sub(_convert_to_csv, body)
    variant_flags = {
        "relational": "relational" in type_names,
        "sparse": b"{" in body and SPARSE_ROW_PATTERN.search(body),
        "weighted": b"{" in body and WEIGHT_PATTERN.search(body),
    }
    if variant := next(filter(variant_flags.get, variant_flags), None):
        raise InputError(
            f"expected dense, unweighted ARFF; got {variant} ARFF. Save the file with "
            "one dense row per sample, and no instance weights."
        )
    is_text = [name in TEXT_TYPES for name in type_names]
    example_row = ["text" if flag else "0" for flag in is_text]
    n_lines = text.count(b"\n", 0, data_line.end())
    padded_text = b"\n" * n_lines + body  # so that errors give the file's line numbers
    preview = TablePreview(
        padded_text, detect_delimiter(body), column_names, n_lines, [example_row], []
    )
    table = read_body(preview, ".")
    # A nominal attribute is text, even if its values are 0 and 1.
    text_columns = np.flatnonzero(is_text).tolist()
    string_cells = table.strings | {
        j: dict(enumerate(table.get_column(j))) for j in text_columns
    }
    values = np.asfortranarray(table.values)
    values[:, is_text] = np.nan
    return replace(table, values=values, strings=string_cells, genes_in="columns")


def _unescape_string(escaped_text: str) -> str:
    """Return `escaped_text` unescaped, with a space for each tab or newline."""
    return re.sub(r"\\(.)", lambda m: " " if m[1] in "tnr" else m[1], escaped_text)


def _convert_to_csv(match: re.Match[bytes]) -> bytes:
    """Return the string in `match` with CSV quoting, or b"" if it is a comment."""
    if not match["quote"]:
        return b""
    value = _unescape_string(match["value"].decode()).replace('"', '""').encode()
    return b'%s"%s"' % (match["comma"] or b"", value)
