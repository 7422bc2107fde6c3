"""The Web API methods for files."""

from dataclasses import replace

from bot.playground.loopback import Json
from bot.playground.slack.chat import draft
from bot.playground.slack.checks import checked_blocks
from bot.playground.slack.records import File, Refusal, Violation
from bot.playground.slack.workspace import Workspace


def begin_upload(slack: Workspace, args: Json) -> Json:
    if int(args["length"]) < 1:
        raise Violation("invalid_arguments", "length must be at least 1")
    file = File(args["filename"], b"")
    slack.uploads[file.id] = file
    return {"file_id": file.id, "upload_url": f"{slack.url}/upload/{file.id}"}


def complete_upload(slack: Workspace, args: Json) -> Json:
    ids = [entry.get("id") for entry in args["files"]]
    if not all(file_id in slack.uploads and slack.uploads[file_id].content for file_id in ids):
        raise Refusal("file_not_found")
    files = tuple(slack.uploads[file_id] for file_id in ids)
    if channel := args.get("channel_id") or args.get("channels"):
        message = draft(slack, channel, args.get("thread_ts"))
        text, blocks = args.get("initial_comment", ""), checked_blocks(args.get("blocks", []))
        slack.store(replace(message, text=text, blocks=blocks, files=files), previews=True)
    slack.files.update({file_id: slack.uploads.pop(file_id) for file_id in ids})
    return {"files": [file.wire(slack.url) for file in files]}


def file_info(slack: Workspace, args: Json) -> Json:
    if args["file"] not in slack.files:
        raise Refusal("file_not_found")
    return {"file": slack.files[args["file"]].wire(slack.url)}
