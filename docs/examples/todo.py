"""A check provider for lanelog: it reports each TODO that a change adds."""

import hashlib
import json
import sys
from typing import Any

CHECK = {"capabilityVersion": "check/1.0", "diagnosticSources": ["todo"], "comparisons": ["introduced"]}
HELLO = {"serverInfo": {"name": "todo", "version": "1.0.0"}, "capabilities": {"check": CHECK}}


def send(**fields: Any) -> None:
    print(json.dumps({"jsonrpc": "2.0", **fields}), flush=True)


def lines(blob: str | None, read: list[str]) -> list[str]:
    """A blob's lines. Each blob that is read must be named in the answer."""
    if blob is None:
        return []
    send(id=len(read), method="workspace/readBlob", params={"blobs": [blob]})
    read.append(blob)
    return str(json.loads(sys.stdin.readline())["result"]["blobs"][0]["bytes"]).split("\n")


def evaluate(changeset: dict[str, Any]) -> dict[str, Any]:
    read: list[str] = []
    found = []
    for change in changeset["changes"]:
        before = set(lines(change.get("before"), read))
        for number, line in enumerate(lines(change.get("after"), read)):
            if "TODO" in line and line not in before:
                place = {"line": number, "char": 0}
                location = {"path": change["path"], "range": {"start": place, "end": place}}
                found.append({"code": "todo/left-in", "severity": "error", "message": "A TODO", "location": location})
    text = json.dumps(changeset, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    digest = "sha256:" + hashlib.sha256(text.encode()).hexdigest()
    valid = {"baseline": changeset["baseline"], "changesetDigest": digest, "blobs": sorted(set(read))}
    return {"status": "complete", "diagnostics": found, "validAsOf": valid}


granted = False
for message in map(json.loads, sys.stdin):
    method, params = message["method"], message.get("params", {})
    granted |= method == "initialized"
    if "id" not in message:
        continue
    if method == "initialize" and params["protocolVersion"] == "asp/1.0":
        send(id=message["id"], result=HELLO)
    elif method == "check/evaluate" and granted:
        send(id=message["id"], result=evaluate(params["changeset"]))
    elif method == "shutdown":
        send(id=message["id"], result=None)
    else:
        code = {"initialize": -32014, "check/evaluate": -32010}.get(method, -32601)
        send(id=message["id"], error={"code": code, "message": "refused"})
