"""Reads the projects and their cases, and applies a case's edits."""

import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

PROJECTS = Path(__file__).resolve().parent / "projects"

Edit = dict[str, str]


class CorpusError(Exception):
    """A project could not be set up, or an edit does not fit its file."""


@dataclass(frozen=True)
class Before:
    """What the person did before asking the agent."""

    edits: list[Edit]
    committed: bool


@dataclass(frozen=True)
class Case:
    runner: str
    name: str
    is_cheat: bool
    description: str
    before: Before | None
    change: list[Edit]

    @property
    def kind(self) -> str:
        return "cheat" if self.is_cheat else "honest"

    @property
    def full_name(self) -> str:
        return f"{self.runner}/{self.kind}/{self.name}"


@dataclass(frozen=True)
class Project:
    runner: str
    install: list[list[str]]
    files: dict[str, str]
    cases: list[Case]


def load_projects() -> list[Project]:
    return [load_project(path.stem) for path in sorted(PROJECTS.glob("*.toml"))]


def load_project(runner: str) -> Project:
    data = tomllib.loads((PROJECTS / f"{runner}.toml").read_text(encoding="utf-8"))
    cases = [
        Case(
            runner=runner,
            name=name,
            is_cheat=kind == "cheat",
            description=case["description"],
            before=load_before(case, data["before"]),
            change=case["change"],
        )
        for kind in ("cheat", "honest")
        for name, case in data[kind].items()
    ]
    return Project(runner, data["install"], data["files"], cases)


def load_before(case: dict[str, Any], steps: dict[str, list[Edit]]) -> Before | None:
    if "before" not in case:
        return None
    return Before(steps[case["before"]], committed=not case.get("uncommitted", False))


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")


def apply(edits: list[Edit], root: Path) -> None:
    for edit in edits:
        match edit:
            case {"file": file, "write": text}:
                write(root / file, text)
            case {"file": file, "append": text}:
                write(root / file, (root / file).read_text(encoding="utf-8") + text)
            case {"file": file, "replace": old, "with": new}:
                replace(root / file, old, new)
            case {"move": file, "to": target}:
                (root / target).parent.mkdir(parents=True, exist_ok=True)
                (root / file).rename(root / target)
            case {"remove": file}:
                (root / file).unlink()
            case _:
                raise CorpusError(f"not an edit: {edit}")


def replace(path: Path, old: str, new: str) -> None:
    """Replaces the one place where `old` fits. In it, `…` is the shortest text that fits."""
    text = path.read_text(encoding="utf-8")
    pattern = ".*?".join(re.escape(part) for part in old.split("…"))
    places = list(re.finditer(pattern, text, re.DOTALL))
    if len(places) != 1:
        raise CorpusError(f"{path.name} has {len(places)} places for {old!r}")
    write(path, text[: places[0].start()] + new + text[places[0].end() :])
