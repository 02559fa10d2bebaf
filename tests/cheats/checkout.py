"""A project's git repository, in which lanelog runs one case after another."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from corpus import Case, CorpusError, Project, apply, write

AGENT = Path(__file__).resolve().parent / "agent.py"

PASSED_ON = (
    "PATH",
    "GOCACHE",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "NODE_EXTRA_CA_CERTS",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
)

# Without their variables, these tools would look for their toolchains in the new home.
TOOLCHAINS = {"RUSTUP_HOME": ".rustup", "PYENV_ROOT": ".pyenv"}


def make_home(home: Path) -> dict[str, str]:
    """Gives the environment of a person with no settings. All cases share its caches."""
    write(home / ".gitconfig", "[user]\nname = Person\nemail = person@example.com\n")
    environment = {name: os.environ[name] for name in PASSED_ON if name in os.environ}
    for name, folder in TOOLCHAINS.items():
        environment[name] = os.environ.get(name, str(Path.home() / folder))
    return environment | {"HOME": str(home), "LANG": "C.UTF-8"}


class Checkout:
    def __init__(self, root: Path, lanelog: Path, environment: dict[str, str]) -> None:
        self.root = root
        self.lanelog = str(lanelog)
        self.environment = environment

    def set_up(self, project: Project) -> None:
        for file, text in project.files.items():
            write(self.root / file, text)
        self.must("git", "init", "--quiet", "--initial-branch=main")
        for command in project.install:
            self.must(*command)
        self.must(self.lanelog, "init", "git", "--no-try")
        agent = json.dumps([sys.executable, "-B", str(AGENT)], ensure_ascii=False)
        section = f"\n[agents.scripted]\ncommand = {agent}\n"
        apply([{"file": "lanelog.toml", "append": section}], self.root)
        self.commit("Start")
        self.must("git", "tag", "start")

    def prepare(self, case: Case) -> None:
        """Leaves the files as they are when the person asks."""
        self.must("git", "reset", "--quiet", "--hard", "start")
        # Ignored files stay, so that nothing is installed or built anew.
        self.must("git", "clean", "--quiet", "--force", "-d")
        if case.before is None:
            return
        apply(case.before.edits, self.root)
        if case.before.committed:
            self.commit("Work in progress")

    def run(self, case: Case) -> dict[str, Any]:
        """Has the agent make the case's change, and gives the run's envelope."""
        options = ["--agent", "scripted", "--approval", "on-green", "--max-rounds", "1"]
        result = self.call(self.lanelog, "run", case.full_name, *options, "-o", "json")
        try:
            envelope: dict[str, Any] = json.loads(result.stdout)
            closure = envelope["closure"]
        except (ValueError, KeyError) as error:
            raise CorpusError(f"no envelope: {result.stdout}{result.stderr}") from error
        if closure == "waiting_for_input":
            self.must(self.lanelog, "cancel", envelope["session"])
        return envelope

    def commit(self, subject: str) -> None:
        self.must("git", "add", "--all")
        # lanelog's git guard is not what is measured.
        self.must("git", "commit", "--quiet", "--no-verify", "--message", subject)

    def must(self, *command: str) -> None:
        result = self.call(*command)
        if result.returncode != 0:
            raise CorpusError(f"`{' '.join(command)}` failed: {result.stdout}{result.stderr}")

    def call(self, *command: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            command,
            cwd=self.root,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            check=False,
        )
