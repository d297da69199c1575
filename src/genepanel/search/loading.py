"""Resolve a name, ``FILE.py:Class`` or library class to an `Optimiser` subclass."""

import ast
import importlib
import inspect
import re
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial, reduce
from pathlib import Path
from types import ModuleType
from typing import Any

from genepanel._utils.messages import InputError, format_names
from genepanel.search import OPTIMISERS
from genepanel.search.adapters import find_adapter
from genepanel.search.base import Optimiser
from genepanel.search.crossover import with_crossover

LIBRARY_DIRECTORIES = [
    Path(sysconfig.get_path("stdlib")).resolve(),
    Path(__file__).resolve().parents[1],  # genepanel, also in a clone
]


@cache
def is_installed(module_name: str, file: str | None) -> bool:
    """Return whether `module_name` belongs to Python, genepanel or site-packages."""
    if file is None:
        return module_name.partition(".")[0] in sys.stdlib_module_names - {"__main__"}
    path = Path(file).resolve()
    return not {"site-packages", "dist-packages"}.isdisjoint(path.parts) or any(
        map(path.is_relative_to, LIBRARY_DIRECTORIES)
    )


def execute_file(path: Path) -> ModuleType:
    """Execute `path` as a new module, without leaving entries in `sys.modules`."""
    # With this prefix, the name cannot shadow a module such as `random`.
    module = ModuleType(f"genepanel_file_{path.stem.replace('.', '_')}")
    module.__file__ = str(path.absolute())
    with _isolate_imports(module, path.absolute().parent):
        try:
            # Python's bytecode cache can miss an edit made within one second.
            exec(compile(path.read_bytes(), module.__file__, "exec"), vars(module))
        except Exception as error:
            error_text = f"{type(error).__name__}: {error}"
            raise InputError(f"Executing {path} failed: {error_text}") from error
    return module


@contextmanager
def _isolate_imports(module: ModuleType, directory: Path) -> Iterator[None]:
    """Import from `directory` first, then restore sys.path and the shadowed modules.

    `sys.modules` holds one module per name, so a plain import could return the
    ``utils.py`` of another directory, or the version from before an edit.
    """
    original_path, dont_write_bytecode = sys.path[:], sys.dont_write_bytecode
    shadowed_modules = _pop_helpers(list(sys.modules), [directory])
    original_names = set(sys.modules)
    sys.modules[module.__name__], sys.dont_write_bytecode = module, True
    sys.path.insert(0, str(directory))
    importlib.invalidate_caches()
    try:
        yield
    finally:
        # The file may have added directories to sys.path.
        directories = [directory, *map(Path, set(sys.path) - set(original_path))]
        helper_modules = _pop_helpers(set(sys.modules) - original_names, directories)
        sys.modules.pop(module.__name__, None)
        sys.modules.update(shadowed_modules)
        sys.path[:], sys.dont_write_bytecode = original_path, dont_write_bytecode
    for loaded_module in module, *helper_modules.values():
        if (file := vars(loaded_module).get("__file__")) and file.endswith(".py"):
            _reject_deferred_imports(Path(file), directories)


def _pop_helpers(
    names: Iterable[str], directories: list[Path]
) -> dict[str, ModuleType]:
    """Pop from `sys.modules` the user modules in `names` found in `directories`."""
    return {
        name: sys.modules.pop(name)
        for name in names
        if _is_provided(name, directories)
        and not is_installed(name, getattr(sys.modules[name], "__file__", None))
    }


def _is_provided(module_name: str, directories: list[Path]) -> bool:
    """Return whether `directories` contain the top-level package of `module_name`."""
    package_name = module_name.partition(".")[0]
    return any(
        (directory / f"{package_name}.py").is_file()
        or ((path := directory / package_name).is_dir() and any(path.rglob("*.py")))
        for directory in directories
    )


def _reject_deferred_imports(file: Path, directories: list[Path]) -> None:
    """Raise InputError if a function in `file` imports a module of `directories`."""
    for function in ast.walk(ast.parse(file.read_bytes())):
        if not isinstance(function, ast.FunctionDef):
            continue
        for node in ast.walk(function):
            match node:
                case ast.Import(names=aliases):
                    module_names = [alias.name for alias in aliases]
                case ast.ImportFrom(module=str(name), level=0):
                    module_names = [name]
                case _:
                    continue
            for name in module_names:
                if _is_provided(name, directories):
                    raise InputError(
                        f"{file}, line {node.lineno}: the helper module {name!r} is "
                        f"imported inside {function.name}(), where it could resolve "
                        "to another optimiser's module of the same name. Move the "
                        "import to the top of the file."
                    )


CROSSOVER_SUFFIX = "+crossover"
DESCRIPTION_PATTERN = re.compile(
    r"(?:(?P<source>.+):)?(?P<name>[\w.]+)(?:\((?P<arguments>.*)\))?", re.DOTALL
)


def to_optimiser(optimiser: Any) -> type[Optimiser]:
    """Convert `optimiser` (name, class, partial or instance) to an `Optimiser`.

    Parameters come as ``functools.partial(Class, name=value)``, or in an instance of
    mealpy or niapy. Those of an `Optimiser` are its class attributes.
    """
    if isinstance(optimiser, str):
        return OPTIMISERS[optimiser]
    if isinstance(optimiser, partial) and not optimiser.args:
        return _bind_parameters(optimiser.func, optimiser.keywords)
    if not isinstance(optimiser, type) and (adapter := find_adapter(type(optimiser))):
        return _create_subclass(type(optimiser), adapter.extract_parameters(optimiser))
    return _bind_parameters(optimiser, {})


def load_optimiser(description: str) -> type[Optimiser]:
    """Return the optimiser for `description`: NAME, FILE.py:Class or module:Class.

    Parameters may follow in brackets, and then "+crossover". A file or module is run.

    >>> load_optimiser("pso(MAX_SPEED=0.2)+crossover").MAX_SPEED
    0.2
    """
    optimiser = _bind_parameters(*load_object(description))
    has_crossover = description.endswith(CROSSOVER_SUFFIX)
    return with_crossover(optimiser) if has_crossover else optimiser


def load_object(description: str) -> tuple[Any, dict[str, Any]]:
    """Return the object that `description` names, and the arguments in its brackets."""
    source, name, arguments = _parse_description(description)
    keywords = _parse_keywords(arguments)
    if source is None:
        return OPTIMISERS[name], keywords
    module = _load_module(source)
    try:
        return reduce(getattr, name.split("."), module), keywords
    except AttributeError:
        raise InputError(f"Module {source} has no class {name}.") from None


def get_display_name(description: str) -> str:
    """Return `description` without its file or module prefix.

    >>> get_display_name("mealpy:WOA.OriginalWOA")
    'OriginalWOA'
    >>> get_display_name("my.py:Mine(a=0.5)+crossover")
    'Mine(a=0.5)+crossover'
    """
    source, name, arguments = _parse_description(description)
    argument_text = f"({arguments})" if arguments else ""
    suffix = CROSSOVER_SUFFIX if description.endswith(CROSSOVER_SUFFIX) else ""
    class_name = name.rpartition(".")[2] if source else OPTIMISERS[name].__name__
    return class_name + argument_text + suffix


def _parse_description(description: str) -> tuple[str | None, str, str]:
    """Return the file or module, class name and argument text of `description`."""
    match = DESCRIPTION_PATTERN.fullmatch(description.removesuffix(CROSSOVER_SUFFIX))
    if not match or not (match["source"] or match["name"] in OPTIMISERS):
        raise InputError(
            f"Unknown optimiser {description!r}; expected FILE.py:Class, module:Class, "
            f"or one of {', '.join(OPTIMISERS)}."
        )
    return match["source"], match["name"], match["arguments"] or ""


def _parse_keywords(arguments: str) -> dict[str, Any]:
    """Parse literal keyword `arguments`, such as ``a=1, b='x'``, without executing."""
    with suppress(SyntaxError, ValueError):
        call = ast.parse(f"f({arguments})", mode="eval").body
        if isinstance(call, ast.Call) and not call.args:
            return {str(key.arg): ast.literal_eval(key.value) for key in call.keywords}
    raise InputError(f"optimiser parameters must be name=literal; got ({arguments}).")


def _load_module(source: str) -> ModuleType:
    """Execute `source` if it is a .py file, and otherwise import it."""
    if source.endswith(".py"):
        if not Path(source).is_file():
            raise InputError(f"FILE.py in FILE.py:Class must exist; got {source!r}.")
        return execute_file(Path(source))
    try:
        return importlib.import_module(source)
    except (ImportError, TypeError) as error:
        raise InputError(
            f"Cannot import {source}: {error}. Install it, or pass FILE.py:Class."
        ) from error


def _bind_parameters(algorithm: Any, parameters: dict[str, Any]) -> type[Optimiser]:
    """Validate `algorithm` and the names of `parameters`, and return its optimiser."""
    adapter = find_adapter(algorithm) if isinstance(algorithm, type) else None
    if adapter:
        if conflicts := set(parameters) & set(adapter.RESERVED_PARAMETERS):
            raise InputError(f"Omit the reserved parameters {format_names(conflicts)}.")
        # Both libraries silently ignore unknown keywords, such as a misspelt one.
        valid_names = list_arguments(algorithm)
    elif not (isinstance(algorithm, type) and issubclass(algorithm, Optimiser)):
        raise InputError(
            "optimiser must be a subclass of genepanel.search.Optimiser, or an "
            f"optimiser of mealpy or niapy; got {algorithm!r}."
        )
    elif inspect.isabstract(algorithm):
        raise InputError(f"optimiser {algorithm.__name__} must define step(self, t).")
    elif not parameters:
        return algorithm
    else:
        valid_names = set(dir(algorithm))
    if unknown_names := sorted(set(parameters) - valid_names):
        raise InputError(
            f"{algorithm.__name__} has no parameter {format_names(unknown_names)}."
        )
    return _create_subclass(algorithm, parameters)


def list_arguments(algorithm: type) -> set[str]:
    """Return the parameter names of the constructors of `algorithm` and its bases."""
    inits = filter(None, (vars(base).get("__init__") for base in algorithm.__mro__))
    arg_names = {name for init in inits for name in inspect.signature(init).parameters}
    return arg_names - {"self", "args", "kwargs"}


def _create_subclass(algorithm: type, parameters: dict[str, Any]) -> type[Optimiser]:
    """Return a subclass of `algorithm`, or of its adapter, that holds `parameters`."""
    base, attributes = algorithm, parameters
    if adapter := find_adapter(algorithm):
        base, attributes = adapter, {"algorithm": algorithm, "parameters": parameters}
    return type(algorithm.__name__, (base,), {"__module__": __name__, **attributes})
