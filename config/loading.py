"""Settings from flags, the environment and a TOML file, and plain words for what is wrong."""

import os
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import TypeVar, get_args

import pydantic_settings
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from petpacs.config.errors import SettingsError
from petpacs.config.record import Record

_PREFIX, _DOT = "PETPACS_", "__"
_UNION_MEMBER = re.compile(r"\[|^constrained-")

R = TypeVar("R", bound=Record)


def load(model: type[R], file: Path | None, flags: Mapping[str, object]) -> R:
    """Flags override the environment, which overrides the file.

    `flags` has dotted keys such as `dicom.port`, and None for a flag that was not given.
    """
    values = _merged(_merged(_from_file(file), _from_environment(model)), _nested(flags))
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise SettingsError(explain(error, model)) from None


def explain(error: ValidationError, model: type[Record]) -> str:
    """Names each wrong key, but not its value, which could be a secret."""
    return " ".join(_sentence(problem, model) for problem in error.errors())


def _from_file(file: Path | None) -> dict[str, object]:
    try:
        return tomllib.loads(file.read_text("utf-8-sig")) if file else {}
    except FileNotFoundError:
        raise SettingsError(
            f"The configuration file {file} does not exist. `petpacs init` writes one."
        ) from None
    except (OSError, UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
        raise SettingsError(f"Cannot read {file} as TOML: {error}.") from None


def _from_environment(model: type[Record]) -> dict[str, object]:
    # Other PETPACS_ variables exist, so pydantic-settings passes over a misspelt one in silence.
    for variable in (name for name in os.environ if name.startswith(_PREFIX)):
        key, is_nested, _ = variable.removeprefix(_PREFIX).lower().partition(_DOT)
        meant = get_close_matches(key, model.model_fields, 1, cutoff=0.9)
        if key not in model.model_fields and (is_nested or meant):
            raise SettingsError(
                f"The variable {variable} names no setting. Write {_PREFIX}, "
                f"then the key with {_DOT} for each dot, as in {_PREFIX}DICOM{_DOT}PORT."
            )
    settings = type("Environment", (pydantic_settings.BaseSettings, model), {})
    try:
        return pydantic_settings.EnvSettingsSource(
            settings, env_prefix=_PREFIX, env_nested_delimiter=_DOT
        )()
    except pydantic_settings.SettingsError as error:
        raise SettingsError(f"A list or table in the environment must be JSON: {error}.") from None


def _nested(flags: Mapping[str, object]) -> dict[str, object]:
    values: dict[str, object] = {}
    for key, value in flags.items():
        if value is not None:
            table, _, name = key.rpartition(".")
            values = _merged(values, {table: {name: value}} if table else {name: value})
    return values


def _merged(under: Mapping[str, object], over: Mapping[str, object]) -> dict[str, object]:
    values = dict(under)
    for key, value in over.items():
        if isinstance(old := values.get(key), dict) and isinstance(value, dict):
            value = _merged(old, value)
        values[key] = value
    return values


def _sentence(problem: ErrorDetails, model: type[Record]) -> str:
    # The name of a union's member, such as `literal['liver']`, is not part of the key.
    path = [str(part) for part in problem["loc"] if not _UNION_MEMBER.search(str(part))]
    key = ".".join(path)
    if problem["type"] == "extra_forbidden":
        meant = get_close_matches(path[-1], _keys_under(model, path[:-1]), 1)
        return f"There is no setting named {key}." + (f" Did you mean {meant[0]}?" if meant else "")
    return f"{key}: {problem['msg'].removeprefix('Value error, ')}.".removeprefix(": ")


def _keys_under(model: type[Record], path: Sequence[str]) -> list[str]:
    """A part of the path that is no key is a table's own name, or a place in a list."""
    for part in path:
        if field := model.model_fields.get(part):
            model = next(_records_in(field.annotation), model)
    return list(model.model_fields)


def _records_in(annotation: object) -> Iterator[type[Record]]:
    for argument in get_args(annotation):
        yield from _records_in(argument)
    if not get_args(annotation) and isinstance(annotation, type) and issubclass(annotation, Record):
        yield annotation
