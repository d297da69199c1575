"""A result store in JSON Lines format: ``{"job": ..., "result": ...}``.

Each writer appends to a separate file, so two commands never collide. A line that is
truncated or otherwise invalid is skipped, and its job is run again. Lines in the cache
end with a checksum; the shipped runs, and caches from before 0.3.0, have none.
"""

import gzip
import json
import logging
import shutil
import uuid
import zlib
from collections import UserDict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import joblib

from genepanel._utils.paths import PACKAGE_DIRECTORY

Result = dict[str, Any]
CHECKSUM_FIELD = b',"crc32":'

_warn_once = cache(logging.getLogger(__name__).warning)


def to_canonical_json(value: Any) -> str:
    """Serialise `value` as compact JSON with sorted keys. Arrays become lists."""
    return json.dumps(
        value, sort_keys=True, separators=(",", ":"), default=lambda item: item.tolist()
    )


def format_line(key: str, result: Result) -> bytes:
    return f'{{"job":{key},"result":{to_canonical_json(result)}}}\n'.encode()


def parse_lines(
    content: bytes, require_checksum: bool = False
) -> Iterator[tuple[str, Result]]:
    """Yield the key and result of each valid JSON line of `content`."""
    for line in content.splitlines():
        with suppress(ValueError, RecursionError):
            match json.loads(line):
                case {"job": job, "result": dict(result), "crc32": checksum}:
                    if checksum == zlib.crc32(line.rpartition(CHECKSUM_FIELD)[0]):
                        yield to_canonical_json(job), result
                case {"job": job, "result": dict(result)}:
                    if result and not require_checksum:
                        yield to_canonical_json(job), result


class ResultStore(UserDict[str, Result]):
    """A mapping from canonical job JSON to result, backed by ``*.jsonl`` files.

    If `directory` cannot be written, new results are kept in memory only. The gzipped
    `read_only_files` take precedence. A result that `should_store` rejects is dropped.
    """

    def __init__(
        self,
        directory: Path,
        read_only_files: Iterable[Path] = (),
        should_store: Callable[[Result], bool] = lambda result: True,
        require_checksum: bool = True,
    ) -> None:
        super().__init__()
        self.directory, self.should_store = directory, should_store
        self._output_file = directory / f"{uuid.uuid4().hex}.jsonl"
        for file in sorted(directory.glob("*.jsonl")):
            with suppress(OSError):  # unreadable, or deleted by another command
                self.data.update(parse_lines(file.read_bytes(), require_checksum))
        for file in read_only_files:
            self.data.update(parse_lines(gzip.decompress(file.read_bytes())))

    def __setitem__(self, key: str, result: Result) -> None:
        if not self.should_store(result):
            return
        record = format_line(key, result).removesuffix(b"}\n")
        line = b"%b%b%d}\n" % (record, CHECKSUM_FIELD, zlib.crc32(record))
        self.data.update(parse_lines(line))
        try:
            self._create_directory()
            with self._output_file.open("ab") as file:
                file.write(line)
        except OSError as error:
            _warn_once(
                f"Cannot store results under {self.directory.parent} "
                f"({error.strerror}), so this work cannot be resumed or reused. "
                "GENEPANEL_CACHE sets the cache directory."
            )

    def delete_directory(self) -> None:
        """Delete `directory` from disk. The results stay in memory."""
        shutil.rmtree(self.directory, ignore_errors=True)

    def _create_directory(self) -> None:
        self.directory.mkdir(parents=True, exist_ok=True)


@cache
def hash_package_source() -> str:
    """Return a hash of genepanel's source and of the numerical libraries' versions."""
    source_files = sorted(PACKAGE_DIRECTORY.rglob("*.py"))
    versions = map(version, ("numpy", "numba", "scipy", "scikit-learn"))
    return str(joblib.hash([*versions, *(file.read_bytes() for file in source_files)]))
