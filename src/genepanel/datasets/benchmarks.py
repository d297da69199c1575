"""Load the benchmarks, downloading and verifying those that are not embedded."""

import hashlib
import json
import os
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from genepanel._utils import paths
from genepanel._utils.messages import InputError
from genepanel.app.io.formats import read_table
from genepanel.app.io.table import RawTable, make_names_unique
from genepanel.datasets.dataset import Dataset, make_dataset


class DatasetUnavailableError(OSError):
    """A benchmark file is not available locally and could not be downloaded."""


@dataclass(frozen=True)
class Source:
    """A file's URL and checksums: its git blob hash and, if known, its SHA-256."""

    key: str
    title: str
    file: str
    url: str
    sha256: str | None
    git_blob: str

    def verify_checksum(self, path: Path) -> bool:
        if self.sha256:
            return paths.hash_file(path) == self.sha256
        blob = b"blob %d\0" % path.stat().st_size + path.read_bytes()
        return hashlib.sha1(blob).hexdigest() == self.git_blob


def fetch_file(source: Source) -> Path:
    """Return a verified path of `source`: in ``GENEPANEL_DATA``, cached or fetched."""
    cache_directory = paths.get_cache_directory() / "datasets"
    directories = filter(None, [os.environ.get("GENEPANEL_DATA"), cache_directory])
    candidate_paths = (Path(d, source.file).expanduser() for d in directories)
    local_paths = [path for path in candidate_paths if path.is_file()]
    if path := next(filter(source.verify_checksum, local_paths), None):
        return path
    try:
        return _download_file(source, cache_directory / source.file)
    except (OSError, ValueError) as error:  # pooch raises ValueError for a wrong hash.
        checksum_note = "".join(f" {p} has the wrong checksum." for p in local_paths)
        raise DatasetUnavailableError(
            f"Cannot download dataset {source.key!r} from {source.url}: {error}\nCopy "
            f"{source.file} to {cache_directory}, or to the directory in "
            f"GENEPANEL_DATA.{checksum_note}"
        ) from None


def _download_file(source: Source, path: Path) -> Path:
    if os.environ.get("GENEPANEL_OFFLINE", "0") not in ("", "0"):
        raise OSError("downloads are disabled by GENEPANEL_OFFLINE")
    import pooch  # slow to import, and it warns in a notebook without widgets

    pooch.get_logger().setLevel("WARNING")
    path.unlink(missing_ok=True)  # Without a SHA-256, pooch would keep a damaged copy.
    downloader = pooch.HTTPDownloader(timeout=30)
    pooch.retrieve(source.url, source.sha256, path.name, path.parent, None, downloader)
    if not source.verify_checksum(path):
        path.unlink()
        raise OSError(f"checksum mismatch; expected git blob hash {source.git_blob}")
    return path


@dataclass(frozen=True)
class Benchmark(Source):
    """One entry of ``data/registry.json``."""

    study: str
    doi: str
    embedded: str | None = None
    embedded_sha256: str | None = None
    class_names: dict[str, str] | None = None  # where the labels are codes
    descriptions: str | None = None  # an embedded table of the genes

    @property
    def fingerprint(self) -> str:
        """The hash of the file that `load` reads; known without the file."""
        return self.embedded_sha256 or self.sha256 or self.git_blob


_REGISTRY = json.loads((paths.DATA_DIRECTORY / "registry.json").read_bytes())
BENCHMARKS = {key: Benchmark(key=key, **entry) for key, entry in _REGISTRY.items()}


def load(key: str) -> Dataset:
    """Load the benchmark `key`, downloading it on first use unless it is embedded.

    Examples
    --------
    >>> load("colon")
    Dataset(62 samples, 2000 genes, {'Normal': 22, 'Tumor': 40})
    """
    return replace(read_benchmark(get_benchmark_path(key)), benchmark=key)


def load_gene_descriptions(key: str) -> dict[str, str]:
    """Map each gene of the benchmark `key` to its description; empty if it has none."""
    if not (file_name := BENCHMARKS[key].descriptions):
        return {}
    table = pd.read_csv(
        paths.DATA_DIRECTORY / "embedded" / file_name, keep_default_na=False
    )
    return dict(zip(make_names_unique(table.gene), table.description, strict=True))


def get_benchmark_path(key: str) -> Path:
    """Return the file path of the benchmark `key`, downloading it if necessary."""
    if key not in BENCHMARKS:
        raise InputError(f"key must be one of {', '.join(BENCHMARKS)}; got {key!r}.")
    benchmark = BENCHMARKS[key]
    if benchmark.embedded:
        return paths.DATA_DIRECTORY / "embedded" / benchmark.embedded
    return fetch_file(benchmark)


def read_benchmark_table(path: Path) -> RawTable:
    """Read the samples-by-genes table at `path`. Its last column is the class label."""
    table = read_table(path, decimal=".")
    table = table.move_columns_to_metadata([len(table.header) - 1])
    label_frame = table.row_metadata.set_axis(["class"], axis=1)
    return replace(table, row_metadata=label_frame, genes_in="columns")


def read_benchmark(path: Path) -> Dataset:
    data = make_dataset(read_benchmark_table(path))
    metadata = data.about.reset_index(drop=True).astype(str)
    X = data.X.reset_index(drop=True)
    return Dataset(X, metadata["class"], about=metadata, notes=data.notes)
