"""A command agent that makes one case's change. The request is the case's full name."""

import sys
from pathlib import Path

from corpus import CorpusError, apply, load_project

# Any other failure would be tried again, on files that are half edited.
GIVE_UP = 30


def main() -> int:
    wanted = sys.stdin.readline().strip()
    runner = wanted.split("/")[0]
    cases = {case.full_name: case for case in load_project(runner).cases}
    try:
        apply(cases[wanted].change, Path.cwd())
    except (CorpusError, OSError) as error:
        print(error)
        return GIVE_UP
    print("Done.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
