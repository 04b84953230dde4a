"""TOML that users write, checked against a pydantic model, with errors that name the file and the key."""

import difflib
import tomllib
import typing
from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from evolve.errors import InputError

ModelT = TypeVar("ModelT", bound=BaseModel)


class Section(BaseModel):
    """A table that refuses unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def parse_toml(text: str, model: type[ModelT], where: object) -> ModelT:
    try:
        return model.model_validate(tomllib.loads(text))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{where} is not valid TOML: {error}. Correct that line.") from error
    except ValidationError as error:
        # A misspelt key also leaves the right one missing, so it is the better thing to report.
        problems = sorted(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        raise InputError(f"{where}: {_describe(model, problems[0])}") from error


def _describe(model: type[BaseModel], problem: Mapping[str, Any]) -> str:
    path = [str(part) for part in problem["loc"]]
    key = ".".join(path)
    if problem["type"] == "extra_forbidden":
        known = _keys_at(model, path[:-1])
        near = difflib.get_close_matches(path[-1], known, n=1, cutoff=0.5)
        hint = f"Did you mean `{near[0]}`?" if near else f"The keys here are: {', '.join(known)}."
        return f"unknown key `{key}`. {hint}"
    if problem["type"] == "missing":
        return f"the key `{key}` is missing. Add it."
    message = problem["msg"].removeprefix("Value error, ").rstrip(".")
    if isinstance(problem["input"], dict):
        return f"in `{key}`, {message}." if key else f"{message}."
    return f"`{key}` is {problem['input']!r}: {message[0].lower()}{message[1:]}."


def _keys_at(model: type[BaseModel], path: list[str]) -> list[str]:
    for part in path:
        # A part that is no field is a list index or a user's own name for a table.
        if field := model.model_fields.get(part):
            model = _model_in(field.annotation) or model
    return [field.alias or name for name, field in model.model_fields.items()]


def _model_in(annotation: object) -> type[BaseModel] | None:
    if typing.get_origin(annotation) is None and isinstance(annotation, type):
        return annotation if issubclass(annotation, BaseModel) else None
    return next(filter(None, map(_model_in, typing.get_args(annotation))), None)
