"""Reads a declaration's YAML into plain data, remembering each part's line.

Scalars stay text, and the field that receives one converts it. So `no`, `2024` and `010` are good table names.
"""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import yaml

from airflow_provider_flinkcdc.model.errors import DeclarationError, did_you_mean
from airflow_provider_flinkcdc.model.faults import Fault, KeyPath, Origin

MAX_BYTES = 1_000_000
MAX_DEPTH = 20
MAX_VALUES = 50_000
"""Counted with every alias written out."""

_LOADER = yaml.CBaseLoader if yaml.__with_libyaml__ else yaml.BaseLoader
_NULLS = ("", "~", "null", "Null", "NULL")
_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("str", "int", "float", "bool", "null", "seq", "map")}
_SLIPS = {
    rb"^[ -]*\t": "is indented with a tab. YAML takes only spaces.",
    rb"(^[ -]*|:)\xc2\xa0": "has a non-breaking space, as text pasted from a web page may. Type a plain one.",
    rb"^```": "has a Markdown code fence. Remove it.",
}
_TOO_DEEP = f"is nested more than {MAX_DEPTH} levels deep, or has an alias that holds itself."
_TOO_MANY = f"has more than {MAX_VALUES:,} values, counting each use of an alias. Split the pipeline."


class YamlDocument:
    def __init__(self, file: Path) -> None:
        self._file = file
        self._lines: dict[KeyPath, int] = {}
        self._values = 0
        self.faults: list[Fault] = []
        self.origin = Origin(str(file), self._lines)
        root = self._root(self._read())
        self._lines[()] = _line(root)
        self.data: dict[str, Any] = self._convert(root, (), 0)

    def _read(self) -> bytes:
        try:
            if not self._file.is_file():
                siblings = [path.name for path in self._file.parent.glob("*") if path != self._file]
                hint = did_you_mean(self._file.name, siblings)
                raise DeclarationError(f"{self._file}: there is no such file or folder.{hint}")
            with self._file.open("rb") as stream:
                content = stream.read(MAX_BYTES + 1)
        except OSError as error:
            raise DeclarationError(f"{self._file}: cannot be read: {error.strerror}.") from None
        if len(content) > MAX_BYTES:
            raise self._refusal(1, f"is larger than {MAX_BYTES:,} bytes. Split the pipeline.")
        return content

    def _root(self, content: bytes) -> yaml.Node:
        try:
            self._check_limits(content)
            roots: list[yaml.Node] = [root for root in yaml.compose_all(content, _LOADER) if root.value != ""]
        except yaml.MarkedYAMLError as error:
            raise self._syntax_error(error, content) from None
        except yaml.reader.ReaderError as error:
            line = content[: error.position].count(b"\n") + 1
            raise self._refusal(line, f"is not plain UTF-8 text ({error.reason}). Save it as UTF-8.") from None
        if not roots:
            raise self._refusal(1, "is empty. A pipeline needs a name, three connection ids and tables.")
        if len(roots) > 1:
            raise self._refusal(_line(roots[1]), "has a second document. Give each pipeline a file, in one folder.")
        if not isinstance(roots[0], yaml.MappingNode):
            raise self._refusal(_line(roots[0]), "must hold one pipeline, as keys and values such as `name: shop`.")
        return roots[0]

    def _check_limits(self, content: bytes) -> None:
        # Before composing, which recurses in C and can overflow the stack.
        depth = values = 0
        for event in yaml.parse(content, _LOADER):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            values += isinstance(event, yaml.NodeEvent)
            if depth > MAX_DEPTH or values > MAX_VALUES:
                line = event.start_mark.line + 1 if event.start_mark else 1
                raise self._refusal(line, _TOO_DEEP if depth > MAX_DEPTH else _TOO_MANY)

    def _syntax_error(self, error: yaml.MarkedYAMLError, content: bytes) -> DeclarationError:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        # The parser often notices these a line late, and then blames something else.
        for number, text in enumerate(content.splitlines()[max(line - 2, 0) : line], start=max(line - 1, 1)):
            for pattern, fault in _SLIPS.items():
                if re.search(pattern, text):
                    return self._refusal(number, fault)
        context = f" {error.context} from line {error.context_mark.line + 1}" if error.context_mark else ""
        return self._refusal(line, f"is not valid YAML: {error.problem}{context}.")

    def _convert(self, node: yaml.Node, path: KeyPath, depth: int) -> Any:
        self._count(node, depth)
        if node.tag not in _TAGS:
            self.faults.append(Fault(path, f"has the tag `{node.tag}`, and tags are not supported."))
        if isinstance(node, yaml.ScalarNode):
            return _scalar(node, path)
        if isinstance(node, yaml.SequenceNode):
            self._lines.update({(*path, at): _line(item) for at, item in enumerate(node.value)})
            return [self._convert(item, (*path, at), depth + 1) for at, item in enumerate(node.value)]
        mapping = {}
        for name, (key, value) in self._entries(node, path, depth).items():
            self._lines[(*path, name)] = _line(key)
            # A key with no value is as good as absent.
            if (converted := self._convert(value, (*path, name), depth + 1)) is not None:
                mapping[name] = converted
        return mapping

    def _entries(self, node: yaml.Node, path: KeyPath, depth: int) -> dict[str, tuple[yaml.Node, yaml.Node]]:
        """A mapping's own keys, over those that `<<` merges in."""
        if not isinstance(node, yaml.MappingNode):
            raise self._refusal(_line(node), "uses `<<` to merge something that is not a mapping.")
        merged: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        own: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        for key, value in node.value:
            self._count(key, depth)
            if not isinstance(key, yaml.ScalarNode):
                raise self._refusal(_line(key), "has a key that is not text. Templates such as {{ x }} are not filled.")
            if key.value == "<<" and not key.style:
                for base in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    self._count(base, depth)
                    merged = self._entries(base, path, depth + 1) | merged
                continue
            if key.value in own:
                self.faults.append(Fault((*path, key.value), f"was already given on line {_line(own[key.value][0])}."))
            own[key.value] = (key, value)
        return merged | own

    def _count(self, node: yaml.Node, depth: int) -> None:
        self._values += 1
        if depth > MAX_DEPTH or self._values > MAX_VALUES:
            raise self._refusal(_line(node), _TOO_DEEP if depth > MAX_DEPTH else _TOO_MANY)

    def _refusal(self, line: int, fault: str) -> DeclarationError:
        return DeclarationError(f"{self._file}:{line}: the file {fault}")


def _scalar(node: yaml.ScalarNode, path: KeyPath) -> Any:
    text: str = node.value
    if node.style:
        return text
    key = next((step for step in reversed(path) if isinstance(step, str)), "")
    if "expectations" in path[:-1] and not re.fullmatch(r"column(_[AB]|_list|_set)?|regex(_list)?|type", key):
        return _argument(text)
    is_a_name = isinstance(path[-1], int) or key == "name"
    return None if text in _NULLS and not is_a_name else text


def _argument(text: str) -> Any:
    """No field of ours gives an expectation's argument a type, so it is read as in JSON."""
    if text in _NULLS:
        return None
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if re.fullmatch(r"[-+]?(0|[1-9][0-9]{0,99})", text):
        return int(text)
    # Digits that a float would lose stay text, which a numeric column reads exactly.
    if re.fullmatch(r"[-+]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]{1,2})?", text) and len(text) <= 16:
        return float(text)
    return text


def _line(node: yaml.Node) -> int:
    return int(node.start_mark.line) + 1
