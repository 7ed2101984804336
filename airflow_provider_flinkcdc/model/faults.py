"""What is wrong with a declaration, and where, in words for the person who wrote it."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pydantic import ValidationError

from airflow_provider_flinkcdc.model.errors import DeclarationError, did_you_mean

KeyPath = tuple[str | int, ...]

_MAX_FAULTS_SHOWN = 50
_MAX_KEY_SHOWN = 80
_WORDING = {
    "string_type": "must be text.",
    "string_too_short": "must not be empty.",
    "string_too_long": "must have at most {max_length:,} characters.",
    "int_type": "must be a whole number.",
    "int_parsing": "must be a whole number.",
    "int_from_float": "must be a whole number.",
    "float_type": "must be a number.",
    "float_parsing": "must be a plain number, with no unit.",
    "finite_number": "must be a finite number.",
    "bool_type": "must be true or false.",
    "bool_parsing": "must be true or false.",
    "tuple_type": "must be a list.",
    "dict_type": "must be a mapping of keys to values.",
    "model_type": "must be a mapping of keys to values (in Python, a {class_name}).",
    "greater_than": "must be more than {gt:g}.",
    "greater_than_equal": "must be at least {ge:g}.",
    "less_than": "must be less than {lt:g}.",
    "less_than_equal": "must be at most {le:g}.",
    "value_error": "{error}",
}


class Fault(NamedTuple):
    path: KeyPath
    message: str
    """Reads on from the path, and never quotes a value: a misplaced one may be a password."""


@dataclass(frozen=True)
class Origin:
    """Where a declaration was written. All origins are equal, so that they never tell two declarations apart."""

    place: str = field(compare=False)
    lines: Mapping[KeyPath, int] = field(default_factory=dict, compare=False)
    """Of a YAML file: the line of each key and item."""

    def line(self, path: KeyPath) -> int:
        """For a part that was left out, the line of what should hold it."""
        return self.lines.get(path) or (self.line(path[:-1]) if path else 1)

    def locate(self, path: KeyPath) -> str:
        if self.lines:
            return f"{self.place}:{self.line(path)}"
        return f"{self.place}, {spell(path)}" if path else self.place

    def explain(self, faults: Sequence[Fault]) -> str:
        ordered = sorted(faults, key=lambda fault: self.line(fault.path))
        lines = [
            f"{self.locate(path if self.lines else ())}: {f'`{spell(path)}`' if path else 'the declaration'} {message}"
            for path, message in ordered[:_MAX_FAULTS_SHOWN]
        ]
        if len(faults) > len(lines):
            lines.append(f"{self.place}: and {len(faults) - len(lines):,} more.")
        return "\n".join(lines)


class InvalidDeclaration(DeclarationError, ValueError):
    """Also a `ValueError`, so that pydantic gathers a nested part's faults and goes on to the other parts."""

    def __init__(self, message: str = "", faults: Sequence[Fault] = ()) -> None:
        super().__init__(message)
        self.faults = faults


def spell(path: KeyPath) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{step[:_MAX_KEY_SHOWN]}" for step in path)
    return "".join(steps).removeprefix(".")


def faults_of(error: ValidationError, valid_keys: Collection[str]) -> Iterator[Fault]:
    details = error.errors(include_url=False, include_input=False)
    unknown = [detail["loc"] for detail in details if detail["type"] == "extra_forbidden"]
    hints = {path: did_you_mean(str(path[-1]), valid_keys) for path in unknown[:_MAX_FAULTS_SHOWN]}
    for detail in details:
        path, kind, context = detail["loc"], detail["type"], detail.get("ctx", {})
        if isinstance(nested := context.get("error"), InvalidDeclaration):
            yield from (Fault((*path, *fault.path), fault.message) for fault in nested.faults)
        elif kind == "extra_forbidden":
            hint = hints.get(path) or f" The keys here are {', '.join(valid_keys)}."
            yield Fault(path, f"is not a known key.{hint}")
        elif kind == "missing":
            # A misspelled key is one mistake, not two.
            if not any(f"`{path[-1]}`" in hint for hint in hints.values()):
                yield Fault(path, "is required.")
        elif kind in _WORDING:
            yield Fault(path, _WORDING[kind].format(**context))
        else:
            yield Fault(path, f"is not valid: {detail['msg']}.")
