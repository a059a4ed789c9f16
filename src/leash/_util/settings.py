"""The base class of every section of leash.toml."""

from pathlib import Path
from typing import Any

from pydantic import (
    BaseModel,
    ConfigDict,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)

from leash.errors import suggestion


class Settings(BaseModel):
    """A frozen config section that refuses unknown keys and values of the wrong kind."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key {key!r}. {suggestion(key, cls.model_fields)}")
        return given

    @field_validator("*", mode="wrap")
    @classmethod
    def _strictly(cls, given: Any, read: ValidatorFunctionWrapHandler, info: ValidationInfo) -> Any:
        """Refuse what pydantic would quietly read as something else."""
        if given == "" and cls.model_fields[str(info.field_name)].default != "":
            raise ValueError("it is empty. Give a value, or leave the key out.")
        value = read(given)
        if isinstance(given, bool) and not isinstance(value, bool):
            raise ValueError("give a number, and not true or false.")
        return _path(value) if isinstance(value, Path) else value


def _path(path: Path) -> Path:
    # In double quotes, TOML reads the \t of C:\tasks as a tab.
    if any(character < " " for character in str(path)):
        raise ValueError("write a path that has backslashes in 'single quotes'.")
    return path.expanduser() if path.parts[:1] == ("~",) else path
