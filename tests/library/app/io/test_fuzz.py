"""Each mutated file returns a dataset or raises InputError.

GENEPANEL_FUZZ sets the number of seeded mutations of each valid file.
"""

import contextlib
import os

import numpy as np
import pytest
import writers

import genepanel as gp
from genepanel._utils.messages import InputError

N_MUTATIONS = int(os.environ.get("GENEPANEL_FUZZ", "20"))
X, Y = writers.make_cohort(10, 12)
GSM_NAMES = [f"GSM{i}" for i in range(10)]
WRITERS = writers.WRITERS | {
    "MATLAB": writers.write_matlab,
    "DataSet": lambda X, path: writers.write_geo_dataset(
        X.set_axis(GSM_NAMES), path, Y.set_axis(GSM_NAMES)
    ),
    "uncompressed R": lambda X, path: writers.write_rds(
        writers.make_r_frame(X), path, None
    ),
}
INSERTIONS = [
    b"\n",
    b"\r",
    b"\t",
    b",",
    b'"',
    b"#",
    b" ",
    b"\0",
    b"inf",
    b"1e308",
    b"\xff",
]


def mutate_bytes(content, rng):
    for _ in range(rng.integers(1, 4)):
        start = rng.integers(min(len(content), rng.choice([150, len(content)])) + 1)
        prefix, suffix = content[:start], content[start:]
        length = rng.geometric(0.03)
        content = [
            prefix,
            prefix + suffix[length:],
            prefix + suffix[:length] + suffix,
            prefix + rng.bytes(1) + suffix[1:],
            prefix + INSERTIONS[rng.integers(len(INSERTIONS))] + suffix,
        ][rng.integers(5)]
    return content


@pytest.mark.parametrize("file_format", [*WRITERS, "sheet"])
def test_read_mutated_file_returns_dataset_or_raises_input_error(tmp_path, file_format):
    table, sheet = tmp_path / "table", tmp_path / "sheet"
    WRITERS.get(file_format, WRITERS["CSV"])(X, table)
    Y.to_csv(sheet)
    target = sheet if file_format == "sheet" else table
    original_content = target.read_bytes()
    for seed in range(N_MUTATIONS):
        target.write_bytes(mutate_bytes(original_content, np.random.default_rng(seed)))
        with contextlib.suppress(InputError):
            data = gp.read(table, sheet if seed % 2 or file_format == "sheet" else None)
            assert data.X.size and not np.isinf(data.X.to_numpy()).any(), seed
