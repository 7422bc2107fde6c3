"""An MCP server of the handshake era, one tool to a page. Without the SDK, it starts in an instant."""

import json
import os
import sys
from pathlib import Path

names = ["pid", "grow", "crash", "fail", "订单.查询"]


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def call(name):
    with Path("calls.log").open("a") as log:
        print(name, file=log)
    if name == "crash":
        sys.exit(1)
    if name == "grow":
        names.append("grown")
        send(method="notifications/tools/list_changed")
    if name == "fail":
        return {"content": [{"type": "text", "text": f"bad key {os.environ['KEY']}"}], "isError": True}
    return {"content": [{"type": "text", "text": json.dumps({"pid": os.getpid(), "env": list(os.environ)})}]}


def page(at):
    tool = {"name": names[at], "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}}
    return {"tools": [tool]} | ({"nextCursor": str(at + 1)} if at + 1 < len(names) else {})


if Path("broken").exists():
    sys.exit(1)
for request in map(json.loads, sys.stdin):
    match request:
        case {"id": id, "method": "initialize"}:
            about = {"serverInfo": {"name": "test", "version": "1"}, "protocolVersion": "2025-06-18"}
            send(id=id, result=about | {"capabilities": {"tools": {"listChanged": True}}})
        case {"id": id, "method": "tools/list"}:
            send(id=id, result=page(int(request.get("params", {}).get("cursor", 0))))
        case {"id": id, "method": "tools/call", "params": {"name": name, "arguments": {"late": True}}}:
            call(name)
            send(id=id, error={"code": -32602, "message": "Invalid request parameters"})
        case {"id": id, "method": "tools/call", "params": {"name": name}}:
            send(id=id, result=call(name))
        case {"id": id}:
            send(id=id, error={"code": -32601, "message": "Method not found"})
