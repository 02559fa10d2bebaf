"""Reads the JSON that rustdoc writes for a workspace's crates, for `check-api`."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

Json = Any

# The keys under which an item lists the ids of what it contains.
CONTENTS = {"items", "fields", "tuple", "variants", "impls", "implementations"}
# Each crate numbers its items from zero, so each is given a range of this size.
IDS_PER_CRATE = 10_000_000


def renumbered(value: Json, new_id: Callable[[int], int], key: str = "") -> Json:
    if isinstance(value, dict):
        return {name: renumbered(inner, new_id, name) for name, inner in value.items()}
    if isinstance(value, list):
        return [renumbered(inner, new_id, key) for inner in value]
    if isinstance(value, int) and (key == "id" or key in CONTENTS):
        return new_id(value)
    return value


def ids_under(value: Json, keys: set[str], key: str = "") -> Iterator[int]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from ids_under(inner, keys, name)
    elif isinstance(value, list):
        for inner in value:
            yield from ids_under(inner, keys, key)
    elif isinstance(value, int) and key in keys:
        yield value


def is_hidden(item: Json) -> bool:
    return {"other": "#[doc(hidden)]"} in item["attrs"]


class Workspace:
    """Every crate's items under one set of ids, so that a re-export leads to its item."""

    def __init__(self, files: list[Path]) -> None:
        self.crates: dict[str, Json] = {}
        self.items: dict[int, Json] = {}
        self.paths: dict[int, Json] = {}
        documents = {file.stem: json.loads(file.read_text()) for file in files}

        defined = {}
        for number, document in enumerate(documents.values()):
            for old, place in document["paths"].items():
                if place["crate_id"] == 0:
                    defined[place["kind"], *place["path"]] = number * IDS_PER_CRATE + int(old)

        for number, (name, document) in enumerate(documents.items()):
            self.add(name, document, number * IDS_PER_CRATE, defined)

    def add(self, name: str, document: Json, first_id: int, defined: dict[Json, int]) -> None:
        def new_id(old: int) -> int:
            place = document["paths"].get(str(old))
            if place is None or place["crate_id"] == 0:
                return first_id + old
            return defined.get((place["kind"], *place["path"]), first_id + old)

        for item in document["index"].values():
            if item["crate_id"] == 0:
                self.items[new_id(item["id"])] = renumbered(item, new_id) | {"links": {}}
        for old, place in document["paths"].items():
            if place["crate_id"] == 0 or new_id(int(old)) not in self.paths:
                self.paths[new_id(int(old))] = place
        self.crates[name] = document | {"root": new_id(document["root"])}

    def with_reexports(self, crate: str) -> Json:
        """One crate's document, with what it re-exports from the others as if it were its own.

        cargo-semver-checks reads one crate at a time, and would take a moved item for a lost one.
        """
        index = {}
        waiting = [self.crates[crate]["root"]]
        while waiting:
            item = self.items.get(waiting.pop())
            if item is None or item["id"] in index:
                continue
            index[item["id"]] = item
            keys = {"id"} if "use" in item["inner"] else CONTENTS
            waiting.extend(ids_under(item["inner"], keys))
        return self.crates[crate] | {"index": index, "paths": self.paths}

    def contents(self, item: Json, keys: set[str] = CONTENTS) -> Iterator[Json]:
        for inner in ids_under(item["inner"], keys):
            if inner in self.items and not is_hidden(self.items[inner]):
                yield self.items[inner]

    def exports(self, module: Json, prefix: str) -> Iterator[tuple[str, Json]]:
        for item in self.contents(module, {"items", "variants"}):
            if item["visibility"] != "public" and "variant" not in item["inner"]:
                continue
            name = item["name"]
            if use := item["inner"].get("use"):
                name = use["name"]
                item = self.items.get(use["id"])
                if item is None or is_hidden(item):
                    continue
                if use["is_glob"]:
                    yield from self.exports(item, prefix)
                    continue
            if "module" in item["inner"]:
                yield from self.exports(item, f"{prefix}::{name}")
            else:
                (kind,) = item["inner"]
                yield f"{kind} {prefix}::{name}", item

    def public(self, crates: list[str]) -> dict[str, Json]:
        """Each item that a caller can name, by its kind and path."""
        found: dict[str, Json] = {}
        for crate in crates:
            found.update(self.exports(self.items[self.crates[crate]["root"]], crate))
        return found

    def signatures(self, crates: list[str], shared: set[str]) -> dict[str, Json]:
        """The types of the items with these paths, and of their members."""
        public = self.public(crates)
        names = {public[path]["id"]: path for path in sorted(shared)}
        found: dict[str, Json] = {}
        for path in sorted(shared):
            found.update(Signatures(self, names, public[path]).of(path, public[path]))
        return found


class Signatures:
    """Writes an item's types so that they compare equal when only files or names moved."""

    def __init__(self, workspace: Workspace, names: dict[int, str], owner: Json) -> None:
        self.workspace = workspace
        self.names = names
        self.owner = owner

    def name(self, item: int) -> str:
        if item in self.names:
            return self.names[item]
        place = self.workspace.paths[item]
        # Where our own unexported type lies is no part of the API.
        return "::".join(place["path"][-1:] if place["crate_id"] == 0 else place["path"])

    def plain(self, value: Json) -> Json:
        if isinstance(value, list):
            return [self.plain(inner) for inner in value]
        if value == {"generic": "Self"}:
            return {"resolved_path": self.name(self.owner["id"])}
        if not isinstance(value, dict):
            return value
        if "id" in value:
            name = self.name(value["id"])
            return [name, self.plain(value["args"])] if value["args"] else name
        if "is_c_variadic" in value:
            return self.plain([[type_ for _, type_ in value["inputs"]], value["output"]])
        return {key: self.plain(inner) for key, inner in value.items()}

    def of(self, path: str, item: Json) -> Iterator[tuple[str, Json]]:
        ((kind, inner),) = item["inner"].items()
        if kind == "impl":
            yield from self.of_implementation(path, item)
        elif kind == "struct_field":
            yield path, self.plain(inner)
        elif kind != "macro":
            parts = ["sig", "type", "generics", "bounds"]
            yield path, self.plain([inner.get(part) for part in parts])
            for member in self.workspace.contents(item, CONTENTS - {"implementations"}):
                if "impl" in member["inner"]:
                    yield from self.of(path, member)
                elif kind != "struct" or member["visibility"] == "public":
                    yield from self.of(f"{path}::{member['name']}", member)

    def of_implementation(self, path: str, item: Json) -> Iterator[tuple[str, Json]]:
        inner = item["inner"]["impl"]
        if inner["is_synthetic"] or inner["blanket_impl"]:
            return
        members = list(self.workspace.contents(item))
        if inner["trait"] is None:
            for member in members:
                if member["visibility"] == "public":
                    yield from self.of(f"{path}::{member['name']}", member)
            return
        header = [inner["trait"], inner["for"]]
        for mentioned in ids_under(header, {"id"}):
            if mentioned not in self.names and self.workspace.paths[mentioned]["crate_id"] == 0:
                return
        path = f"{path}: impl {json.dumps(self.plain(header))}"
        yield path, None
        for member in members:
            if "assoc_type" in member["inner"]:
                yield from self.of(f"{path}::{member['name']}", member)
