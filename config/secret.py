"""A password or token, which settings name by where it is kept."""

import os
from pathlib import Path
from typing import Literal, Self

from pydantic import GetCoreSchemaHandler
from pydantic_core import core_schema

from petpacs.config.errors import SettingsError

Source = Literal["env", "file", "text"]


class Secret:
    """`{ env = "NAME" }`, `{ file = "PATH" }`, or the text itself, as a PETPACS_ variable gives it.

    Not a `Record`, whose value in the environment would be read as JSON.
    """

    def __init__(self, source: Source, value: str) -> None:
        self._source = source
        self._value = value

    def reveal(self) -> str:
        """Read anew each time, so that another program can renew a file."""
        secret = self._read().strip()
        if not secret or not secret.isprintable():
            raise SettingsError(f"The secret {self} is missing, or is not one line of text.")
        return secret

    def _read(self) -> str:
        if self._source == "text":
            return self._value
        if self._source == "env":
            return os.environ.get(self._value, "")
        try:
            return Path(self._value).expanduser().read_text("utf-8-sig")
        except OSError as error:
            raise SettingsError(f"Cannot read the secret {self}: {error.strerror}.") from None
        except UnicodeDecodeError:
            raise SettingsError(f"The secret {self} is not UTF-8 text.") from None

    def __repr__(self) -> str:
        places = {"env": f"in the variable {self._value}", "file": f"in the file {self._value}"}
        return places.get(self._source, "in the settings")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Secret) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash((self._source, self._value))

    @classmethod
    def _from_setting(cls, setting: object) -> Self:
        match setting:
            case cls():
                return setting
            case str():
                return cls("text", setting)
            case {"env": str(name), **others} if not others:
                return cls("env", name)
            case {"file": str() | Path() as path, **others} if not others:
                return cls("file", str(path))
        raise ValueError('write { env = "VARIABLE" } or { file = "PATH" }')

    @classmethod
    def __get_pydantic_core_schema__(
        cls, _type: type, _handler: GetCoreSchemaHandler
    ) -> core_schema.CoreSchema:
        return core_schema.no_info_plain_validator_function(
            cls._from_setting, serialization=core_schema.to_string_ser_schema()
        )
