"""YAML as people save it. Scalars stay text: `safe_load` would make 12:30 a number and let a repeated key win."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, TypeVar

import yaml

from gate.checks.fields import BadOption, build
from gate.checks.values import Raw
from gate.errors import GateError

T = TypeVar("T")

DEEPEST = 10
MOST_VALUES = 20_000  # Counted with aliases expanded.
NULL, MERGE = "tag:yaml.org,2002:null", "tag:yaml.org,2002:merge"


class Entry(NamedTuple):
    """One mapping of a file, with its keys in their plain spelling."""

    path: Path
    line: int
    raw: dict[str, Raw]
    lines: dict[str, int]

    def build(self, record: type[T], implied: Mapping[str, Raw]) -> T:
        try:
            return build(record, {**implied, **self.raw})
        except BadOption as error:
            raise self.blame(error) from None

    def blame(self, error: BadOption) -> GateError:
        return GateError(f"{self.path}, line {self.lines.get(error.key, self.line)}: {error}")


class Document:
    def __init__(self, path: Path, content: bytes) -> None:
        self.path, self.values = path, 0
        try:
            self._screen(content)
            self.roots = [node for node in yaml.compose_all(content, yaml.SafeLoader) if node.tag != NULL]
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            hint = (
                "Indent with spaces, not tabs."
                if "\\t" in str(error.problem)
                else "Put quotes round a value that holds : # * or {."
            )
            raise GateError(f"{path}, line {line}: this is not valid YAML: {error.problem}. {hint}") from None
        except yaml.YAMLError:
            raise GateError(f"{path} is not plain text in UTF-8. Save it again as UTF-8.") from None

    def pairs(self, node: yaml.Node) -> dict[str, tuple[yaml.Node, yaml.Node]]:
        """Each key in its plain spelling, with its own node and its value's."""
        if not isinstance(node, yaml.MappingNode):
            raise self.error(node, "expected `key: value` lines here, with a space after each colon.")
        self._count(node)
        merged: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        own: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        for key, value in node.value:
            if key.tag == MERGE:
                if value.start_mark.index <= key.start_mark.index < value.end_mark.index:
                    raise self.error(key, "this mapping merges itself.")
                merged |= self.pairs(value)
                continue
            if not isinstance(key, yaml.ScalarNode):
                raise self.error(key, "a key must be a plain word.")
            plain = "_".join(key.value.lower().replace("-", " ").split())
            if plain in own:
                first = own[plain][0].start_mark.line + 1
                raise self.error(key, f"{plain} is already set on line {first}. Keep one, or give it a list.")
            own[plain] = key, value
        return merged | own

    def entry(self, node: yaml.Node) -> Entry:
        pairs = self.pairs(node)
        lines = {plain: key.start_mark.line + 1 for plain, (key, _) in pairs.items()}
        return Entry(self.path, node.start_mark.line + 1, self._mapping(node, 0), lines)

    def error(self, node: yaml.Node, problem: str) -> GateError:
        return GateError(f"{self.path}, line {node.start_mark.line + 1}: {problem}")

    def _mapping(self, node: yaml.Node, depth: int) -> dict[str, Raw]:
        return {plain: self._raw(value, depth + 1) for plain, (_, value) in self.pairs(node).items()}

    def _raw(self, node: yaml.Node, depth: int) -> Raw:
        self._count(node)
        if depth > DEEPEST:
            raise self.error(node, f"values nest more than {DEEPEST} deep.")
        if isinstance(node, yaml.SequenceNode):
            return [self._raw(each, depth + 1) for each in node.value]
        return self._mapping(node, depth) if isinstance(node, yaml.MappingNode) else str(node.value)

    def _count(self, node: yaml.Node) -> None:
        self.values += 1
        if self.values > MOST_VALUES:
            raise self.error(node, f"the file holds more than {MOST_VALUES:,} values. Split it.")

    def _screen(self, content: bytes) -> None:
        """Before composing, which recurses. A tag is refused too: `probe: ! grep x` would silently lose its `!`."""
        depth = 0
        for event in yaml.parse(content, yaml.SafeLoader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            place = f"{self.path}, line {event.start_mark and event.start_mark.line + 1}"
            if depth > DEEPEST:
                raise GateError(f"{place}: values nest more than {DEEPEST} deep.")
            if getattr(event, "tag", None) not in (None, "tag:yaml.org,2002:str"):
                raise GateError(f"{place}: YAML reads a leading ! as a tag. Put quotes round the value.")
