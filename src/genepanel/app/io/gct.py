"""Read the Broad Institute's formats: GCT for values, and CLS for labels."""

import re
from dataclasses import replace

from genepanel._utils.messages import InputError, format_names
from genepanel.app.io.delimited import read_section
from genepanel.app.io.table import RawTable, make_string_table

GCT_SIGNATURE = rb"\s*#1\.[23]\s"
CLS_SIGNATURE = rb"\s*(\d{1,9}[ \t]+\d{1,9}[ \t]+1\s*\n\s*#|#numeric)"
DIMENSION_PATTERN = re.compile(rb"\s*.*\n\s*(.*)")
NA_CODE = "-666"  # cmapPy's code for missing metadata


def read_gct(text: bytes, decimal: str | None) -> RawTable:
    line_match = DIMENSION_PATTERN.match(text)
    shape = (
        list(map(int, re.findall(rb"\b\d{1,12}\b", line_match[1])))
        if line_match
        else []
    )
    if not line_match or len(shape) not in (2, 4):
        raise InputError(
            "expected 2 or 4 integers (gene and sample counts) in line 2 of the GCT "
            f"file; got {shape}."
        )
    # Version 1.2 has one column of gene metadata, and no rows of sample metadata.
    n_genes, n_samples, n_gene_fields, n_sample_fields = [*shape, 1, 0][:4]
    table = read_section(text, line_match.end(), len(text), decimal)
    actual_shape = table.n_rows - n_sample_fields, len(table.header) - n_gene_fields
    if actual_shape != (n_genes, n_samples):
        raise InputError(
            f"line 2 declares {n_genes} genes and {n_samples} samples; got shape "
            f"{actual_shape}. If the file is complete, correct line 2."
        )
    table = table.move_columns_to_metadata(range(n_gene_fields))
    table = table.move_rows_to_metadata(range(n_sample_fields))
    return replace(
        table,
        row_metadata=table.row_metadata.replace(NA_CODE, ""),
        column_metadata=table.column_metadata.replace([NA_CODE, f"{NA_CODE}.0"], ""),
    )


def read_cls(text: bytes) -> RawTable:
    """Parse the CLS file `text` into a column of class names, decoding any codes."""
    lines = filter(str.strip, text.decode().split("\n"))
    count_line, name_line, *label_lines = [*lines, ""]
    if count_line.lstrip().startswith("#"):
        raise InputError("expected a categorical CLS file; got continuous (#numeric).")
    class_names, labels = (
        name_line.strip().lstrip("#").split(),
        " ".join(label_lines).split(),
    )
    n_samples, n_classes, _ = map(int, count_line.split())
    codes = list(dict.fromkeys(labels))
    if (len(labels), len(class_names)) != (n_samples, n_classes) or len(
        codes
    ) > n_classes:
        raise InputError(
            f"line 1 declares {n_samples} samples in {n_classes} classes; got "
            f"{len(labels)} labels ({len(codes)} distinct) and {len(class_names)} "
            "class names."
        )
    class_by_spelling = {name.casefold(): name for name in class_names} | {
        name: name for name in class_names
    }
    literal_names = {
        c: class_by_spelling.get(c) or class_by_spelling.get(c.casefold(), "")
        for c in codes
    }
    # After "# 1 0", the labels 0 0 1 1 could be those names, or the usual codes.
    is_ambiguous = codes != class_names and codes == list(map(str, range(n_classes)))
    if all(literal_names.values()) and not is_ambiguous:
        return make_string_table(
            ["class"], [[literal_names[label]] for label in labels]
        )
    # GSEA gives the first name to the first code used; GenePattern gives it to 0.
    class_by_code = dict(zip(codes, class_names, strict=False))
    has_conflict = any(
        literal_names[code] not in ("", class_by_code[code]) for code in codes
    )
    if all(map(str.isdecimal, codes)):
        first_code = int(len(codes) == n_classes and "0" not in codes)
        has_conflict |= list(map(float, codes)) != [
            *range(first_code, first_code + len(codes))
        ]
    if has_conflict:
        raise InputError(
            f"ambiguous class codes in the order {format_names(codes, 9)}: any could "
            f"denote {class_names[0]!r}. Replace the codes in line 3 with class names."
        )
    mapping_text = ", ".join(
        f"{code} is {name}" for code, name in class_by_code.items()
    )
    table = make_string_table(["class"], [[class_by_code[label]] for label in labels])
    return table.with_notes(f"In the CLS file, {mapping_text}.")
