"""Paths of the package data and the user's cache, and file hashing."""

import hashlib
import os
from pathlib import Path

import platformdirs

PACKAGE_DIRECTORY = Path(__file__).parents[1]

# The registry and the embedded datasets: inside a wheel's package, at a clone's root.
_WHEEL_DATA = PACKAGE_DIRECTORY / "_data"
DATA_DIRECTORY = (
    _WHEEL_DATA if _WHEEL_DATA.is_dir() else PACKAGE_DIRECTORY.parents[1] / "data"
)


def get_cache_directory() -> Path:
    """Return the cache directory, for downloaded datasets and computed results."""
    env_directory = os.environ.get("GENEPANEL_CACHE")
    directory = env_directory or platformdirs.user_cache_dir("genepanel")
    return Path(directory).expanduser().absolute()


def hash_file(file: Path) -> str:
    """Return the SHA-256 hex digest of `file`."""
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
