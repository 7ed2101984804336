"""The kinds of value that a declaration holds, each with its rule."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping, Set
from datetime import date, time
from decimal import Decimal
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainSerializer,
    ValidatorFunctionWrapHandler,
    WithJsonSchema,
    WrapValidator,
)
from pydantic_core import to_jsonable_python

from airflow_provider_flinkcdc.model.mirror import HEARTBEAT_TABLE

MAX_NAME_LENGTH = 100
MAX_IDENTIFIER_LENGTH = 128
MAX_SQL_LENGTH = 100_000
MAX_INDEXES = 60
MAX_INDEX_COLUMNS = 16


def as_list(value: Any) -> Any:
    """One name stands for a list of one."""
    if isinstance(value, str):
        return [value]
    if isinstance(value, Set):
        # A set's order changes from process to process, which would look like an edit.
        return sorted(value, key=str)
    return value


def _pipeline_name(name: str) -> str:
    # Lower case only: MySQL collations and some file systems would take `Shop` and `shop` for one pipeline.
    if re.fullmatch(r"[a-z0-9][a-z0-9_-]*", name):
        return name
    near = re.sub(r"[^a-z0-9_-]+", "_", name.lower()).strip("_-")
    raise ValueError(
        "becomes part of DAG ids and job names, so it takes only a-z, 0-9, `_` and `-`, and starts with a letter or"
        f" a digit.{f' Did you mean `{near}`?' if near else ''}"
    )


def _conn_id(conn_id: str) -> str:
    if "://" in conn_id or not re.fullmatch(r"[\w#!()\-.:/\\]+", conn_id):
        raise ValueError("must be the id of an Airflow connection, such as `mysql_shop`.")
    return conn_id


def _one_line(text: str) -> str:
    if re.search(r"[\x00-\x1f\x7f-\x9f]", text):
        raise ValueError("must not hold a line break or another control character.")
    return _not_blank(text)


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be empty.")
    return text


def _not_a_heartbeat_table(name: str) -> str:
    if name.lower().startswith(HEARTBEAT_TABLE):
        raise ValueError(f"must not start with `{HEARTBEAT_TABLE}`: the provider keeps its heartbeats in such tables.")
    return name


def valid_pattern(text: str) -> str:
    try:
        re.compile(text)
    except re.error as error:
        raise ValueError(f"must be a regular expression, such as `orders_\\d+`: {error}.") from None
    return text


def _plain_name(name: str) -> str:
    if not re.fullmatch(r"\w+", name):
        raise ValueError("takes only letters, digits and `_`, which every target can hold.")
    return name


def _distinct(names: tuple[str, ...]) -> tuple[str, ...]:
    if repeats := repeated(names):
        raise ValueError(f"names `{names[min(repeats)]}` twice.")
    return names


def _few_enough_for_an_index(columns: tuple[str, ...]) -> tuple[str, ...]:
    if len(columns) > MAX_INDEX_COLUMNS:
        raise ValueError(f"has more than {MAX_INDEX_COLUMNS} columns.")
    return columns


def _source_or_lists(value: Any, as_lists: ValidatorFunctionWrapHandler) -> Any:
    """Not a plain union, whose faults would name both of its forms."""
    if not isinstance(value, str):
        return as_lists(value)
    if value.lower() != "source":
        raise ValueError("must be `source`, or a list of lists of columns, such as `[[email], [city, street]]`.")
    return "source"


def repeated(names: Iterable[str]) -> dict[int, int]:
    """For each name that came before: its position, and that of the first."""
    first: dict[str, int] = {}
    return {at: first[name] for at, name in enumerate(names) if first.setdefault(name, at) != at}


def not_empty(items: tuple[Any, ...]) -> tuple[Any, ...]:
    # Pydantic's own `min_length` also complains when the only item is a bad one.
    if not items:
        raise ValueError("must not be empty.")
    return items


def _not_a_switch(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("must be a number.")
    return value


def _path_as_text(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _scalar_as_text(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, int | float | Decimal | date | time) else value


def _plain_expectation(value: Any) -> dict[str, Any]:
    """`type` and the arguments side by side, as JSON values, from any of Great Expectations' three forms."""
    configuration = getattr(value, "configuration", value)
    if hasattr(configuration, "type") and hasattr(configuration, "kwargs"):
        value = {"type": configuration.type, "kwargs": configuration.kwargs}
        if description := getattr(configuration, "description", None):
            value["description"] = description
    if not isinstance(value, Mapping) or not isinstance(value.get("type"), str):
        raise ValueError("needs a `type`, as in `{type: expect_column_values_to_not_be_null, column: email}`.")
    plain = dict(value)
    if isinstance(plain.get("kwargs"), Mapping):
        plain.update(plain.pop("kwargs"))
    try:
        return dict(to_jsonable_python(plain))
    except ValueError:
        raise ValueError("takes only text, numbers, dates, and lists or mappings of them.") from None


PipelineName = Annotated[str, Field(min_length=1, max_length=MAX_NAME_LENGTH), AfterValidator(_pipeline_name)]
ConnId = Annotated[str, Field(max_length=250), AfterValidator(_conn_id)]
Identifier = Annotated[str, Field(max_length=MAX_IDENTIFIER_LENGTH), AfterValidator(_one_line)]
TableName = Annotated[Identifier, AfterValidator(_not_a_heartbeat_table)]
Pattern = Annotated[str, Field(max_length=1000), AfterValidator(_one_line), AfterValidator(valid_pattern)]
Columns = Annotated[tuple[Identifier, ...], BeforeValidator(as_list), AfterValidator(_distinct)]
Indexes = Annotated[
    tuple[Annotated[Columns, AfterValidator(not_empty), AfterValidator(_few_enough_for_an_index)], ...],
    Field(max_length=MAX_INDEXES),
    WrapValidator(_source_or_lists),
    PlainSerializer(lambda value: value),
    WithJsonSchema({"type": ["array", "string"], "pattern": "^[Ss]ource$", "items": {"type": ["array", "string"]}}),
]
"""Or else `source`."""
NewColumnName = Annotated[Identifier, AfterValidator(_plain_name)]
Mask = Annotated[Identifier, BeforeValidator(_scalar_as_text)]
Sql = Annotated[str, Field(max_length=MAX_SQL_LENGTH), AfterValidator(_not_blank)]
Directory = Annotated[str, Field(max_length=1000), AfterValidator(_one_line)]
Count = Annotated[int, Field(ge=1), BeforeValidator(_not_a_switch)]
Number = Annotated[float, Field(allow_inf_nan=False), BeforeValidator(_not_a_switch)]
Share = Annotated[Number, Field(gt=0, lt=1)]
Expectation = Annotated[dict[str, Any], BeforeValidator(_plain_expectation)]
FilePath = Annotated[Directory, BeforeValidator(_path_as_text)]
Text = Annotated[str, Field(max_length=MAX_SQL_LENGTH), BeforeValidator(_scalar_as_text)]
