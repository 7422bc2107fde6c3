"""Views as blocks: literal, and within Slack's limits whatever the log holds."""

from collections.abc import Sequence

from bot.review.view import View
from bot.slack.blocks import Block, actions, context, header, markup, section, shorten
from bot.slack.desk.command import Command
from bot.slack.markdown import visible
from bot.words import say

TABLE_CHARACTERS = 8000  # Slack takes 10,000 in a table
LONGEST_CELL = 700


def sentence(text: str) -> list[Block]:
    return [section(visible(text))]


def one_line(text: str, limit: int) -> str:
    """A value can't pass for a second row, or hide characters."""
    return shorten(visible(text[: limit + 1]).replace("\n", "⏎"), limit)


def thread_link(team_url: str, channel: str, ts: str, command: Command) -> str:
    url = f"{team_url.rstrip('/')}/archives/{channel}/p{ts.replace('.', '')}"
    return f"<{url}|{command.viewer.say('open_thread')}>"


def draw(view: View, command: Command, team_url: str) -> list[Block]:
    blocks, notes = [header(visible(view.title))], view.notes
    if view.rows:
        rows = [
            [one_line(cell, LONGEST_CELL + 1) or "—" for cell in row] for row in (view.columns, *view.rows)
        ]
        lengths = [len(cell) for row in rows for cell in row]
        limit = _fair_share(lengths)
        cells = [[{"type": "raw_text", "text": shorten(cell, limit)} for cell in row] for row in rows]
        blocks.append(
            {"type": "table", "rows": cells, "column_settings": [{"is_wrapped": True}] * len(rows[0])}
        )
        if max(lengths) > limit:
            notes = [*notes, command.viewer.say("shortened")]
    blocks += [context(one_line(note, 1200)) for note in notes]
    if view.thread:
        blocks.append(context(markup(thread_link(team_url, *view.thread, command))))
    shows = [
        command.button(command.viewer.say("button_show", turn=turn), f"show_{turn}", f"show {turn}")
        for turn in view.turns
    ]
    return [*blocks, *actions(shows), *paging(command, command.text, view.page, view.more)]


def paging(command: Command, text: str, page: int, more: bool) -> list[Block]:
    turns = {"previous": page - 1} if page else {}
    if more:
        turns["next"] = page + 1
    language = command.viewer.language
    return actions(
        [command.button(say(language, f"button_{way}"), way, text, to) for way, to in turns.items()]
    )


def _fair_share(lengths: Sequence[int]) -> int:
    """The longest that a cell may be, if the longest ones give way first."""
    room = TABLE_CHARACTERS
    for shorter, length in enumerate(sorted(lengths)):
        if length > (share := room // (len(lengths) - shorter)):
            return min(share, LONGEST_CELL)
        room -= length
    return LONGEST_CELL
