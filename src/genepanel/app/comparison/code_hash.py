"""Pickle user code by value, and hash it for the keys of stored runs."""

import hashlib
import io
import pickle
import sys
from functools import cache, cached_property, lru_cache
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle

from genepanel._utils.messages import InputError
from genepanel._utils.store import hash_package_source
from genepanel.search import Optimiser
from genepanel.search.loading import is_installed

# Their results depend only on their arguments and version, so their runs are reusable.
TRUSTED_PACKAGES = {
    "cloudpickle", "genepanel", "mealpy", "niapy", "numpy", "scipy", "sklearn",
    *sys.stdlib_module_names,
}  # fmt: skip
CachedFunction = type(cache(print))


class PickledObject:
    """An object pickled by value, with a hash of its settings and source files.

    Only workers unpickle it. In the parent process, that would detach the user's
    classes from their global variables.

    Attributes
    ----------
    digest : str
        For a user's code it also covers `name`, since two classes from one factory
        function have the same source.
    unfinished_directory : str or None
        The name of the directory for runs that are kept only until their study ends.
        None if `value` contains no user code.
    """

    def __init__(self, value: Any, name: str) -> None:
        code_buffer, settings_buffer = io.BytesIO(), io.BytesIO()
        pickler = _CodePickler(code_buffer)
        try:
            pickler.dump(value)
            _SettingsPickler(settings_buffer).dump(value)
        except (TypeError, pickle.PicklingError) as error:
            raise InputError(
                f"{name} refers to an object that cannot be pickled: {error}."
            ) from error
        self._pickled, self.__dict__["value"] = code_buffer.getvalue(), value

        hash_inputs = [hash_package_source().encode(), settings_buffer.getvalue()]
        hash_inputs += [version.encode() for version in sorted(pickler.versions)]
        hash_inputs += [
            file.read_bytes() for file in sorted(pickler.files) if file.is_file()
        ]
        if pickler.has_user_code:
            hash_inputs.append(name.encode())
        if pickler.has_notebook_code:  # no source file, so resume in this process only
            hash_inputs.append(self._pickled)
        self.digest = hashlib.sha256(b"\0".join(hash_inputs)).hexdigest()
        self.unfinished_directory = (
            f"unfinished-{self.digest[:16]}" if pickler.has_user_code else None
        )

    @cached_property
    def value(self) -> Any:
        return pickle.loads(self._pickled)

    def __getstate__(self) -> dict[str, Any]:
        return {"_pickled": self._pickled}


class _CodePickler(cloudpickle.Pickler):
    """Pickler that serialises user modules by value and records their source files."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.files: set[Path] = set()
        self.versions: set[str] = set()
        self.has_user_code = self.has_notebook_code = False

    def dump(self, obj: Any) -> None:
        registered_modules = cloudpickle.list_registry_pickle_by_value()
        try:
            super().dump(obj)
        finally:
            for name in (
                cloudpickle.list_registry_pickle_by_value() - registered_modules
            ):
                cloudpickle.unregister_pickle_by_value(sys.modules[name])

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, FunctionType):
            self._record_module(obj.__globals__.get("__name__", ""), obj.__globals__)
        elif isinstance(obj, ModuleType):
            self._record_module(obj.__name__, vars(obj))
        elif isinstance(obj, type | CachedFunction):
            namespace = getattr(sys.modules.get(obj.__module__), "__dict__", {})
            is_by_value = self._record_module(obj.__module__, namespace)
            if is_by_value and not isinstance(obj, type):  # cloudpickle cannot do this
                return _cache_function, (obj.__wrapped__, obj.cache_parameters())
        return super().reducer_override(obj)

    def _record_module(self, name: str, namespace: dict[str, Any]) -> bool:
        """Record the source of module `name`; return whether it is pickled by value."""
        file, package = namespace.get("__file__"), name.partition(".")[0]
        is_by_value = not is_installed(name, file)
        self.has_user_code |= is_by_value or package not in TRUSTED_PACKAGES
        self.has_notebook_code |= name == "__main__" and not file
        if file:
            self.files.add(Path(file))
        if file and is_by_value:  # `from helper import CONSTANT` leaves no reference
            self.files.update(Path(file).parent.glob("*.py"))
        if not is_by_value:
            self.versions.add(str(getattr(sys.modules.get(package), "__version__", "")))
        elif name in sys.modules:
            cloudpickle.register_pickle_by_value(sys.modules[name])
        return is_by_value


def _cache_function(function: Any, parameters: dict[str, Any]) -> Any:
    return lru_cache(**parameters)(function)


class _SettingsPickler(cloudpickle.Pickler):
    """Pickler that serialises code by qualified name, for reproducible bytes."""

    def persistent_id(self, obj: Any) -> Any:
        if isinstance(obj, type) and issubclass(obj, Optimiser):
            public_attributes = {
                name: item for name, item in vars(obj).items() if name[0] != "_"
            }
            return obj.__module__, obj.__qualname__, obj.__bases__, public_attributes
        if isinstance(obj, type | FunctionType | CachedFunction):
            return f"{obj.__module__}.{obj.__qualname__}"
        return obj.__name__ if isinstance(obj, ModuleType) else None
