"""Open and decompress input files, enforce size limits, and convert I/O errors."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
from collections.abc import Collection, Iterator
from compression import zstd
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

import numpy as np

from genepanel._utils.messages import InputError, format_names

MAX_AXIS_LENGTH = 1_000_000
MAX_VALUES = 1_000_000_000
MAX_TEXT_BYTES = 16 * 2**30  # after decompression
MAX_LINE_BYTES = 64 * 2**20
CHUNK_BYTES = 4 * 2**20
MIN_MAIN_PART_SIZE_RATIO = 4  # to the second largest part
ENCODINGS = "utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"
ZIP_MAGIC = b"PK\3\4"
WORKBOOK_MEMBERS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
DECOMPRESSORS: dict[bytes, Any] = {
    rb"\x1f\x8b": lambda stream: io.BufferedReader(_GzipStream(stream)),
    rb"BZh\d1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
    rb"\x28\xb5\x2f\xfd": zstd.open,
}


@contextmanager
def add_filename_to_errors(address: str | Path) -> Iterator[None]:
    """Prefix InputError, OSError and MemoryError messages with `address`."""
    try:
        yield
    except MemoryError:
        raise InputError(f"Cannot use {address}: out of memory.") from None
    except OSError as error:
        if not error.strerror:
            raise
        raise type(error)(f"Cannot open {address}: {error.strerror}.") from None
    except InputError as error:
        raise InputError(f"Cannot use {address}: {error}") from None


@contextmanager
def report_decoding_errors(hint: str = "") -> Iterator[None]:
    """Convert any exception from a decoding library to InputError.

    `hint` is appended if the file is valid but uses an unsupported feature.
    """
    try:
        yield
    except KeyboardInterrupt, SystemExit, MemoryError, InputError:
        raise
    except (NotImplementedError, RecursionError) as error:
        message = f"the file uses an unsupported feature ({error!s:.200}). {hint}"
        raise InputError(message.strip()) from None
    except BaseException as error:  # A Rust panic is not an Exception.
        raise InputError(
            f"the file is corrupt or encrypted ({error!s:.200})."
        ) from None


@dataclass
class Address:
    """``FILE#PART``, where the part is a sheet, archive member, layer or variable."""

    path: Path
    part: str | None
    notes: list[str] = field(default_factory=list)  # on the parts chosen by default

    def choose_part(self, part_sizes: dict[str, int]) -> str:
        """Return `self.part` if set, or else the dominant key of `part_sizes`."""
        part_names = sorted(
            filter(part_sizes.get, part_sizes), key=lambda name: -part_sizes[name]
        )
        if not part_names:
            raise InputError("expected a table; got an empty file.")
        if self.part is not None:
            self.check_part(part_names)
            return self.part
        if len(part_names) > 1:
            if (
                part_sizes[part_names[0]]
                < MIN_MAIN_PART_SIZE_RATIO * part_sizes[part_names[1]]
            ):
                raise InputError(
                    f"expected one table; the file {self._format_parts(part_names)}"
                )
            note = (
                f"Read {part_names[0]!r}, by far the largest part of {self.path.name}."
            )
            self.notes.append(note)
        return part_names[0]

    def check_part(self, part_names: Collection[str] = ()) -> None:
        """Raise InputError if `self.part` is set and is not in `part_names`."""
        if self.part is not None and self.part not in part_names:
            parts_text = (
                self._format_parts(part_names) if part_names else "has only one table."
            )
            raise InputError(f"found no part {self.part!r}; the file {parts_text}")

    def _format_parts(self, part_names: Collection[str]) -> str:
        example = f"{self.path}#{next(iter(part_names))}"
        return (
            f"has parts {format_names(part_names, 10)}. Select one, as in '{example}'."
        )


def parse_address(address: str | Path) -> Address:
    """Split `address` into ``FILE#PART``, unless it is itself an existing path."""
    file_name, _, part = str(address).rpartition("#")
    if (
        Path(address).expanduser().exists()
        or not Path(file_name).expanduser().is_file()
    ):
        return Address(Path(address).expanduser(), None)
    return Address(Path(file_name).expanduser(), part)


@contextmanager
def open_content(address: Address) -> Iterator[IO[bytes]]:
    """Yield the decompressed stream of `address`; for a zip, clear `address.part`."""
    with address.path.open("rb", buffering=0) as file:  # A buffer would cost a copy.
        stream = _decompress_stream(file)
        archive = open_zip(stream)
        if archive and WORKBOOK_MEMBERS.isdisjoint(archive.namelist()):
            member_sizes = {
                member.filename: member.file_size
                for member in archive.infolist()
                if not re.search(r"(^|/)(\.|__MACOSX)|/$", member.filename)
            }
            with report_decoding_errors("Extract the file from the archive first."):
                stream = _decompress_stream(
                    archive.open(address.choose_part(member_sizes))
                )
            address.part = None
        yield stream


def open_zip(stream: IO[bytes]) -> zipfile.ZipFile | None:
    with report_decoding_errors():
        is_zip = read_prefix(stream).startswith(ZIP_MAGIC)
        return zipfile.ZipFile(stream) if is_zip else None


def read_prefix(stream: IO[bytes]) -> bytes:
    """Return the first 128 bytes of `stream`, and rewind it."""
    with report_decoding_errors():
        stream.seek(0)
        prefix = stream.read(128)
        stream.seek(0)
    return prefix


def read_bytes(stream: IO[bytes], max_bytes: int) -> bytes:
    """Return the content of `stream`, after checking its size against `max_bytes`."""
    for _ in _iterate_chunks(stream, max_bytes):
        pass
    return stream.read()


def read_text(stream: IO[bytes]) -> bytes:
    """Return the text in `stream` as UTF-8, with Unix line endings."""
    _check_text_size(stream)
    text = decode_text(stream.read())
    if not text or "\0" in text:
        raise InputError("expected a supported format; got unknown binary data.")
    return re.sub("\r+\n?", "\n", text).encode() if "\r" in text else text.encode()


def decode_text(content: bytes) -> str:
    """Decode `content` with the detected encoding; return "" if it is binary."""
    if content.isascii():  # Detection would add a fifth to the time of reading.
        return content.decode()
    from chardet import detect

    detection = detect(content, include_encodings=ENCODINGS, max_bytes=len(content))
    encoding = detection["encoding"]
    # Windows-1252 leaves five bytes undefined. In Unicode, an error means damage.
    errors = "replace" if encoding == "Windows-1252" else "strict"
    with report_decoding_errors():
        return content.decode(encoding, errors) if encoding else ""


def check_shape(n_rows: int, n_columns: int) -> None:
    if max(n_rows, n_columns) > MAX_AXIS_LENGTH or n_rows * n_columns > MAX_VALUES:
        raise InputError(
            f"a table of at least {n_rows:,} x {n_columns:,} exceeds the limit of "
            f"{MAX_AXIS_LENGTH:,} per axis or {MAX_VALUES:,} values. Subset the table."
        )


def _check_text_size(stream: IO[bytes]) -> None:
    """Check the line and cell counts of `stream` in constant memory, and rewind it."""
    n_cells = n_lines = line_length = 0
    for chunk in _iterate_chunks(stream, MAX_TEXT_BYTES):
        n_chunk_lines = _count_separators(chunk, b"\n\r", 1)
        n_lines += n_chunk_lines
        # Commas may be decimal marks, and spaces may be prose, so they come last.
        n_cells += _count_separators(chunk, b"\t;,| ", max(n_chunk_lines, 1))
        check_shape(n_lines - 1, n_cells // (n_lines + 1))
        # Only a line that spans chunks can be too long.
        line_end = b"\n" if b"\n" in chunk else b"\r"
        first_end = chunk.find(line_end)
        line_length += len(chunk) if first_end < 0 else first_end
        if line_length > MAX_LINE_BYTES:
            raise InputError(
                f"a line exceeds the limit of {MAX_LINE_BYTES >> 20} MB; got at least "
                f"{line_length:,} bytes."
            )
        if first_end >= 0:
            line_length = len(chunk) - chunk.rfind(line_end) - 1


def _iterate_chunks(stream: IO[bytes], max_bytes: int) -> Iterator[bytes]:
    """Yield `stream` in chunks, then rewind it; raise InputError above `max_bytes`."""
    n_bytes = 0
    while n_bytes <= max_bytes:
        with report_decoding_errors():
            chunk = stream.read(CHUNK_BYTES)
        if not chunk:
            stream.seek(0)
            return
        n_bytes += len(chunk)
        yield chunk
    raise InputError(
        f"the uncompressed file exceeds the limit of {max_bytes >> 30} GB for its "
        "format. Save the table as Parquet."
    )


def _count_separators(chunk: bytes, separators: bytes, min_count: int) -> int:
    """Return the first count of `separators` in `chunk` that reaches `min_count`."""
    byte_values = np.frombuffer(chunk, np.uint8)
    counts = (int(np.count_nonzero(byte_values == s)) for s in separators if s in chunk)
    return next((count for count in counts if count >= min_count), 0)


def _decompress_stream(stream: IO[bytes]) -> IO[bytes]:
    for signature, open_compressed in DECOMPRESSORS.items():
        if re.match(signature, read_prefix(stream)):
            return open_compressed(stream)
    return stream


class _GzipStream(io.RawIOBase):
    """A gzip reader that ignores trailing newlines, as R and gunzip do."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._file = gzip.GzipFile(fileobj=stream)

    def readable(self) -> bool:
        return True

    seekable = readable

    def seek(self, offset: int, whence: int = 0) -> int:
        return self._file.seek(offset, whence)

    def readinto(self, buffer: Any) -> int:
        while True:
            try:
                return self._file.readinto1(buffer)
            except gzip.BadGzipFile as error:  # It quotes the bytes that it consumed.
                if not re.search(r"\(b'(\\[rn])+'\)$", str(error)):
                    raise
