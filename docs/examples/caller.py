"""Drives one lanelog run to its end: python3 caller.py "fix the failing test"."""

import json
import subprocess
import sys
from typing import Any


def main(request: str) -> int:
    command = ["lanelog", "serve", "jsonl", "--approval", "caller"]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as server:
        assert server.stdin and server.stdout

        def send(name: str, **fields: Any) -> None:
            line = json.dumps({"id": name, "command": name, **fields})
            print(line, file=server.stdin, flush=True)

        send("submit", request=request)
        for line in server.stdout:
            event = json.loads(line)
            kind, data = event["type"], event.get("data", {})
            if kind == "error" or (kind == "reply" and not event["ok"]):
                print(event.get("error", event)["message"], file=sys.stderr)
                return 4
            if kind == "input_requested":
                send("supply_input", input="Use your own judgement.")
            elif kind == "approval_requested":
                approval = data["approval"]
                decision = "approve" if approval["verdict"] == "pass" else "reject"
                send("approve", approval_id=approval["id"], decision=decision)
            elif kind == "closed":
                result = data["result"]
                print(result["closure"], result["witness"]["status"])
                send("close")
        return server.wait()


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
