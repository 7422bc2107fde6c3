"""The Web API methods that write messages."""

import time
from dataclasses import replace

from bot.playground.loopback import Json
from bot.playground.slack.checks import checked_blocks, checked_metadata, content_of, markdown_blocks
from bot.playground.slack.records import BOT, Channel, Message, Refusal, ResponseUrl, Violation
from bot.playground.slack.workspace import Workspace

MAX_UPDATE_TEXT = 4000
MAX_STREAM_BYTES = 11_000


def flag(args: Json, name: str, default: bool = False) -> bool:
    return args.get(name, default) in (True, "1", "true")


def joined_channel(slack: Workspace, channel_id: str) -> Channel:
    channel = slack.channel(channel_id)
    if not channel.joined:
        raise Refusal("channel_not_found" if channel.private else "not_in_channel")
    return channel


def draft(slack: Workspace, channel_id: str, thread_ts: str | None) -> Message:
    channel = joined_channel(slack, channel_id)
    if parent := slack.messages.get((channel.id, thread_ts or "")):
        thread_ts = parent.root[1]
    elif (channel.id, thread_ts) not in slack.reply_ts:
        thread_ts = None  # Slack posts in the channel when there is no such thread
    return Message(channel.id, slack.new_ts(), BOT, thread_ts=thread_ts)


def post_message(slack: Workspace, args: Json) -> Json:
    message = draft(slack, args["channel"], args.get("thread_ts"))
    message = replace(message, **content_of(args), metadata=checked_metadata(args))
    previews = flag(args, "unfurl_links", True) or flag(args, "unfurl_media", True)
    return _receipt(slack, slack.store(message, previews=previews))


def post_ephemeral(slack: Workspace, args: Json) -> Json:
    if args["user"] not in slack.users:
        raise Refusal("user_not_in_channel")
    message = draft(slack, args["channel"], args.get("thread_ts"))
    return {"message_ts": slack.store(replace(message, **content_of(args), visible_to=args["user"])).ts}


def update(slack: Workspace, args: Json) -> Json:
    message = _own_message(slack, args, "cant_update_message")
    if _is_streaming(slack, message):
        raise Refusal("streaming_state_conflict")
    content, metadata = content_of(args, MAX_UPDATE_TEXT), checked_metadata(args, message.metadata)
    message = replace(message, **content, metadata=metadata, streaming=False)
    return _receipt(slack, slack.store(message, previews=True))


def delete(slack: Workspace, args: Json) -> Json:
    slack.remove(_own_message(slack, args, "cant_delete_message"))
    return {"channel": args["channel"], "ts": args["ts"]}


def start_stream(slack: Workspace, args: Json) -> Json:
    message = draft(slack, args["channel"], args.get("thread_ts"))
    if not message.thread_ts:
        raise Refusal("invalid_thread_ts")
    for name in ("recipient_user_id", "recipient_team_id"):
        if name not in args and not slack.channel(message.channel).dm_with:
            raise Violation(f"missing_{name}")
    return _receipt(slack, slack.store(_extended(replace(message, streaming=True), args), previews=True))


def append_stream(slack: Workspace, args: Json) -> Json:
    message = slack.store(_extended(_open_stream(slack, args), args), previews=True, announce=False)
    return {"channel": message.channel, "ts": message.ts}


def stop_stream(slack: Workspace, args: Json) -> Json:
    message = _extended(_open_stream(slack, args), args)
    blocks = checked_blocks(message.blocks + args.get("blocks", []))
    message = replace(message, blocks=blocks, metadata=checked_metadata(args), streaming=False)
    return _receipt(slack, slack.store(message, previews=True))


def set_status(slack: Workspace, args: Json) -> Json:
    root = joined_channel(slack, args["channel_id"]).id, args["thread_ts"]
    if root not in slack.messages and root not in slack.reply_ts:
        raise Refusal("invalid_thread_ts")
    if len(args.get("loading_messages", ())) > 10:
        raise Violation("invalid_arguments", "over 10 loading_messages")
    slack.set_status(root, args["status"])
    return {}


def respond(slack: Workspace, target: ResponseUrl, args: Json) -> None:
    """Answer through a response URL, or in the ack of a slash command."""
    source = target.source
    if source and args.get("delete_original"):
        slack.remove(source)
    elif source and args.get("replace_original", True):
        slack.store(replace(source, **content_of(args)), previews=True)
    else:
        reader = None if args.get("response_type") == "in_channel" else target.user
        message = Message(target.channel, slack.new_ts(), BOT, thread_ts=args.get("thread_ts"))
        slack.store(replace(message, **content_of(args), visible_to=reader), previews=True)


def _receipt(slack: Workspace, message: Message) -> Json:
    return {"channel": message.channel, "ts": message.ts, "message": slack.wire(message)}


def _own_message(slack: Workspace, args: Json, error: str) -> Message:
    if args["channel"] not in slack.channels:
        raise Refusal("channel_not_found")
    message = slack.messages.get((args["channel"], args["ts"]))
    if not message:
        raise Refusal("message_not_found")
    if message.user != BOT:
        raise Violation(error, "the message is someone else's")
    return message


def _is_streaming(slack: Workspace, message: Message) -> bool:
    return message.streaming and time.time() < float(message.ts) + slack.stream_lifetime


def _open_stream(slack: Workspace, args: Json) -> Message:
    message = _own_message(slack, args, "message_not_owned_by_app")
    if not _is_streaming(slack, message):
        slack.store(replace(message, streaming=False), announce=False)
        raise Refusal("message_not_in_streaming_state")
    return message


def _extended(message: Message, args: Json) -> Message:
    if "chunks" in args:
        raise Violation("invalid_chunks", "the local Slack streams only markdown_text")
    text = "".join(block["text"] for block in message.blocks) + args.get("markdown_text", "")
    blocks = checked_blocks(markdown_blocks(text))
    if len(text.encode()) > MAX_STREAM_BYTES:
        raise Refusal("msg_too_long")
    return replace(message, blocks=blocks)
