"""Strict settings, read from TOML, with errors that name the place and the mend."""

import tomllib
import typing
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import ErrorDetails

from statorbench.recordings.errors import InputError, suggest
from statorbench.recordings.files import StrPath


class Strict(BaseModel):
    """Frozen settings that refuse unknown keys, NaN and infinity."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


Model = TypeVar("Model", bound=BaseModel)


def read_toml(path: StrPath) -> dict[str, Any]:
    """Return a TOML file's content."""
    try:
        return tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8, as TOML requires.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None


def validate(model: type[Model], data: Mapping[str, Any], source: object) -> Model:
    """Return `data` as a `model`, or raise one error: "source, place: cause".

    A validator's own ValueError is quoted as it is.
    """
    try:
        return model.model_validate(data)
    except ValidationError as error:
        # A misspelt key also leaves the right one missing; the misspelling is the cause.
        first = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
        where = ", ".join(filter(None, [str(source), _place(first, data)]))
        raise InputError(f"{where}: {_cause(first, model)}") from None


def _place(error: ErrorDetails, data: Any) -> str:
    """Follow the error's path through the data, which drops the union tags that pydantic adds."""
    place = ""
    for step in error["loc"]:
        if isinstance(step, int) and isinstance(data, list | tuple) and step < len(data):
            place, data = f"{place}[{step}]", data[step]
        elif isinstance(data, Mapping) and step in data:
            place, data = f"{place}.{step}", data[step]
    if error["type"] == "missing":
        place += f".{error['loc'][-1]}"
    return place.lstrip(".")


def _cause(error: ErrorDetails, model: type[BaseModel]) -> str:
    if error["type"] == "extra_forbidden":
        *parents, key = map(str, error["loc"])
        return f"unknown key. {suggest(key, _keys_under(model, parents))}"
    if error["type"] == "missing":
        return "this key is required."
    if error["type"] == "value_error":
        return str(error["ctx"]["error"]).rstrip(".") + ("" if error["msg"].endswith("?") else ".")
    message = error["msg"].removeprefix("Input ")
    return f"{message}." if isinstance(error["input"], Mapping) else f"{message}, not {error['input']!r}."


def _keys_under(model: type[BaseModel], path: list[str]) -> list[str]:
    models = [model]
    for step in path:
        fields = [found.model_fields[step] for found in models if step in found.model_fields]
        models = [inner for field in fields for inner in _models_in(field.annotation)] or models
    return list(dict.fromkeys(key for found in models for key in found.model_fields))


def _models_in(annotation: Any) -> list[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [annotation]
    return [model for argument in typing.get_args(annotation) for model in _models_in(argument)]
