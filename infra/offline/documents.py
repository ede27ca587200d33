"""Manifests from files, folders and standard input, read as kubectl reads them."""

import json
import math
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from shared.resources.meta import Json

MIB = 1024 * 1024
MAX_INPUT_BYTES = 32 * MIB
MAX_ALIASED_BYTES = 4 * MIB
MAX_DEPTH = 64
# What a value takes beyond its own text when it is written out: indentation and punctuation.
_NODE_BYTES = 8
_SUFFIXES = (".yaml", ".yml", ".json")
_TOO_DEEP = f"is nested more than {MAX_DEPTH} levels deep"


class Unreadable(Exception):
    """The message names the file and the cause."""


class Source(NamedTuple):
    name: str
    content: bytes
    # Found in a folder, where there may be YAML that is no manifest.
    incidental: bool = False


class Manifest(NamedTuple):
    source: str
    place: str
    body: Json

    @property
    def origin(self) -> str:
        return f"{self.source}: {self.place}"


def sources(names: Iterable[str]) -> list[Source]:
    """`-` is standard input. A folder gives its YAML and JSON files at any depth, hidden ones aside."""
    found, room = [], MAX_INPUT_BYTES
    for name, incidental in (each for given in names for each in _files(given)):
        try:
            with sys.stdin.buffer if name == "-" else Path(name).open("rb") as file:
                content = file.read(room + 1)
        except (OSError, ValueError) as error:
            raise Unreadable(f"{name}: {getattr(error, 'strerror', error)}") from error
        if (room := room - len(content)) < 0:
            raise Unreadable(f"{name}: the input is over the limit of {MAX_INPUT_BYTES // MIB} MiB")
        found.append(Source("stdin" if name == "-" else name, content, incidental))
    return found


def _files(name: str) -> list[tuple[str, bool]]:
    folder = Path(name)
    if not name or name == "-" or not folder.is_dir():
        return [(name, False)]
    return [
        (str(path), True)
        for path in sorted(folder.rglob("*"))
        if path.suffix.lower() in _SUFFIXES
        and path.is_file()
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    ]


def manifests(source: Source) -> list[Manifest]:
    try:
        return [
            manifest
            for place, document in _documents(source.content)
            for manifest in _unpacked(source, place, _as_json(document, place, 0))
        ]
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        cause = " ".join(filter(None, (error.problem, error.context)))
        if "cannot start any token" in cause:
            cause += "; YAML takes no tab for indentation, and no unquoted ` or @"
        raise Unreadable(f"{source.name}: line {line}: {cause}") from error
    except RecursionError as error:
        raise Unreadable(f"{source.name}: {_TOO_DEEP}") from error
    except (yaml.YAMLError, ValueError, Unreadable) as error:
        raise Unreadable(f"{source.name}: {str(error).splitlines()[0]}") from error


def _documents(content: bytes) -> Iterable[tuple[str, Any]]:
    # YAML 1.1 does not quite include JSON: it has no surrogate pairs, for one.
    try:
        return [("document 1", json.loads(content, object_pairs_hook=_without_repeats))]
    except ValueError:
        lines = _survey(content)
    documents = zip(lines, yaml.load_all(content, _Loader), strict=True)
    return ((f"document {n} (line {line})", document) for n, (line, document) in enumerate(documents, 1))


def _without_repeats(pairs: list[tuple[str, Any]]) -> Json:
    mapping: Json = {}
    for key, value in pairs:
        if key in mapping:
            raise Unreadable(f'the key "{key}" appears twice')
        mapping[key] = value
    return mapping


class _Loader(yaml.CSafeLoader):
    """To kubectl a date is text, and so is `12:30`, which YAML 1.1 takes for a number in base 60."""

    def text(self, node: yaml.Node) -> object:
        return self.construct_scalar(node)  # type: ignore[arg-type]

    def number(self, node: yaml.Node) -> object:
        return node.value if ":" in node.value else yaml.SafeLoader.yaml_constructors[node.tag](self, node)


for _tag in ("timestamp", "value", "binary"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.text)
for _tag in ("int", "float"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.number)


@dataclass(slots=True)
class _Collection:
    anchor: str | None = None
    # None for a sequence.
    keys: set[str] | None = None
    members: int = 0
    size: float = _NODE_BYTES


@dataclass
class _Survey:
    """Finds from the parser's events what loading would miss or choke on: repeated keys, and bombs."""

    lines: list[int] = field(default_factory=list)
    open: list[_Collection] = field(default_factory=lambda: [_Collection()])
    anchored: dict[str | None, float] = field(default_factory=dict)
    aliased: float = 0

    def take(self, event: Any) -> None:
        holder = self.open[-1]
        if len(self.open) == 1 and isinstance(event, yaml.NodeEvent):
            self.lines.append(_line(event))
        if isinstance(event, yaml.ScalarEvent):
            if holder.keys is not None and holder.members % 2 == 0 and event.value != "<<":
                if event.value in holder.keys:
                    raise Unreadable(f'the key "{event.value}" appears twice; is a `---` missing?')
                holder.keys.add(event.value)
            self._add(event.anchor, _NODE_BYTES + len(event.value))
        elif isinstance(event, yaml.CollectionStartEvent):
            is_mapping = isinstance(event, yaml.MappingStartEvent)
            self.open.append(_Collection(event.anchor, set() if is_mapping else None))
            # An alias to a collection from inside it never ends.
            self.anchored[event.anchor] = math.inf
            if len(self.open) > MAX_DEPTH:
                raise Unreadable(_TOO_DEEP)
        elif isinstance(event, yaml.CollectionEndEvent):
            self._add(self.open.pop().anchor, holder.size)
        elif isinstance(event, yaml.AliasEvent):
            self.aliased += (size := self.anchored.get(event.anchor, 0))
            if self.aliased > MAX_ALIASED_BYTES:
                raise Unreadable(f"its aliases expand to over the limit of {MAX_ALIASED_BYTES // MIB} MiB")
            self._add(None, size)

    def _add(self, anchor: str | None, size: float) -> None:
        self.anchored[anchor] = size
        self.open[-1].size += size
        self.open[-1].members += 1


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _survey(content: bytes) -> list[int]:
    """The line on which each document starts."""
    survey = _Survey()
    for event in yaml.parse(content, _Loader):
        try:
            survey.take(event)
        except Unreadable as error:
            raise Unreadable(f"line {_line(event)}: {error}") from error
    return survey.lines


def _as_json(value: Any, place: str, depth: int) -> Any:
    """As the API server would get it: keys are text, and a null field is an absent one."""
    if depth > MAX_DEPTH:
        raise Unreadable(f"{place}: {_TOO_DEEP}")
    if isinstance(value, dict):
        return {
            _as_json(key if isinstance(key, str) else json.dumps(key), place, 0): _as_json(
                item, place, depth + 1
            )
            for key, item in value.items()
            if item is not None
        }
    if isinstance(value, list):
        return [_as_json(item, place, depth + 1) for item in value if item is not None]
    if isinstance(value, str):
        # JSON can spell half a surrogate pair, which Kubernetes replaces too.
        return value.encode(errors="replace").decode()
    if isinstance(value, float) and math.isfinite(value):
        return int(value) if value.is_integer() else value
    if value is None or isinstance(value, int):
        return value
    raise Unreadable(f"{place}: has a value that JSON cannot hold, such as .inf or a !!set")


def _unpacked(source: Source, place: str, document: Any) -> Iterator[Manifest]:
    kind = document.get("kind") if isinstance(document, dict) else None
    if isinstance(kind, str) and kind.endswith("List") and isinstance(document.get("items"), list):
        # The API server's own lists name the kind once, for all items.
        common = {"apiVersion": document.get("apiVersion"), "kind": kind[:-4]} if kind != "List" else {}
        document = [common | item if isinstance(item, dict) else item for item in document["items"]]
    if isinstance(document, list):
        for number, item in enumerate(document, 1):
            yield from _unpacked(source, f"{place}, item {number}", item)
    elif isinstance(document, dict):
        missing = [name for name in ("apiVersion", "kind") if not isinstance(document.get(name), str)]
        if not missing:
            yield Manifest(source.name, place, document)
        elif document and (not source.incidental or {"metadata", "spec"} <= document.keys()):
            raise Unreadable(f"{place}: {missing[0]}: is required")
    elif document is not None and not source.incidental:
        raise Unreadable(f"{place}: is not a Kubernetes object")
