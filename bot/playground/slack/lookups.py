"""The Web API methods that read people, channels and history."""

from bisect import bisect_left, bisect_right
from secrets import token_hex

from bot.playground.loopback import Json
from bot.playground.slack.chat import flag, joined_channel
from bot.playground.slack.records import APP, BOT, TEAM, Message, Refusal, present
from bot.playground.slack.workspace import Workspace


def auth_test(slack: Workspace, args: Json) -> Json:
    bot = slack.users[BOT]
    return {
        "url": slack.url + "/",
        "team": "Playground",
        "team_id": TEAM,
        "user": bot.handle,
        "user_id": BOT,
        "bot_id": bot.bot_id,
        "is_enterprise_install": False,
        **present(enterprise_id=slack.enterprise),
    }


def open_connection(slack: Workspace, args: Json) -> Json:
    slack.delivery.tickets.add(ticket := token_hex(16))
    return {"url": f"ws{slack.url.removeprefix('http')}/link?ticket={ticket}&app_id={APP}"}


def user_info(slack: Workspace, args: Json) -> Json:
    if not (user := slack.users.get(args["user"])):
        raise Refusal("user_not_found")
    return {"user": user.wire() | present(locale=flag(args, "include_locale") and user.locale)}


def group_members(slack: Workspace, args: Json) -> Json:
    if args["usergroup"] not in slack.groups:
        raise Refusal("no_such_subteam")
    return {"users": list(slack.groups[args["usergroup"]])}


def channel_info(slack: Workspace, args: Json) -> Json:
    channel = slack.channel(args["channel"])
    slack.require(channel.scope("read"))
    return {"channel": channel.wire()}


def open_dm(slack: Workspace, args: Json) -> Json:
    slack.require("im:write")
    if "channel" not in args and args.get("users") not in slack.users:
        raise Refusal("user_not_found")
    return {"channel": slack.channel(args.get("channel") or args["users"]).wire()}


def permalink(slack: Workspace, args: Json) -> Json:
    if not (message := slack.messages.get((args["channel"], args["message_ts"]))):
        raise Refusal("message_not_found")
    url = f"{slack.url}/archives/{message.channel}/p{message.ts.replace('.', '')}"
    query = f"?thread_ts={message.thread_ts}&cid={message.channel}" if message.thread_ts else ""
    return {"channel": message.channel, "permalink": url + query}


def history(slack: Workspace, args: Json) -> Json:
    """Newest first."""
    channel = _readable_channel(slack, args)
    timeline = slack.timelines[channel]
    return _page(slack, args, [], timeline, _between(timeline, args)[::-1])


def replies(slack: Workspace, args: Json) -> Json:
    """Oldest first, with the thread's first message at the top of every page."""
    place = _readable_channel(slack, args), args["ts"]
    if place not in slack.messages and place not in slack.reply_ts:
        raise Refusal("thread_not_found")
    timeline = slack.reply_ts.get(place, [])
    first = [slack.messages[place]] if place in slack.messages else []
    return _page(slack, args, first, timeline, _between(timeline, args))


def _readable_channel(slack: Workspace, args: Json) -> str:
    channel = joined_channel(slack, args["channel"])
    if channel.id != args["channel"]:
        raise Refusal("channel_not_found")  # only posting takes a user's id for their DM
    slack.require(channel.scope("history"))
    return channel.id


def _between(timeline: list[str], args: Json) -> range:
    after, before = (bisect_left, bisect_right) if flag(args, "inclusive") else (bisect_right, bisect_left)
    oldest, latest = float(args.get("oldest") or 0), float(args.get("latest") or "inf")
    return range(after(timeline, oldest, key=float), before(timeline, latest, key=float))


def _page(slack: Workspace, args: Json, first: list[Message], timeline: list[str], wanted: range) -> Json:
    if cursor := args.get("cursor"):
        if not cursor.isdecimal() or int(cursor) not in wanted:
            raise Refusal("invalid_cursor")
        wanted = wanted[wanted.index(int(cursor)) :]
    size = min(int(args.get("limit") or 100), slack.page_size)
    found = first + [slack.messages[args["channel"], timeline[index]] for index in wanted[:size]]
    messages = [slack.wire(message) for message in found]
    if not flag(args, "include_all_metadata"):
        for message in messages:
            if "metadata" in message:
                message["metadata"] = {"event_type": message["metadata"]["event_type"]}
    rest = wanted[size:]
    more = present(response_metadata=rest and {"next_cursor": str(rest[0])})
    return {"messages": messages, "has_more": bool(rest), **more}
