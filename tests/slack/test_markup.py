import pytest

from bot.slack.markup import mentioned_users, message_text, plain


def mrkdwn(text):
    return {"type": "mrkdwn", "text": text}


def words(text):
    return {"type": "text", "text": text}


def section(*elements):
    return {"type": "rich_text_section", "elements": list(elements)}


def rich(*elements):
    return {"type": "rich_text", "elements": list(elements)}


@pytest.mark.parametrize(
    ("markup", "meaning"),
    [
        ("<@U1> and <@U2>", "@Mei (<@U1>) and <@U2>"),
        ("<#C1|orders> <#C2|>", "#orders #C2"),
        ("<!subteam^S1|@ops> <!here>", "@ops @here"),
        ("<!date^86400^{date}|tomorrow> <!date^x^{date}|soon>", "1970-01-02 00:00 UTC soon"),
        ("<https://a.example/?x=1&amp;y=2|the order>", "the order (https://a.example/?x=1&y=2)"),
        ("<http://a.example|a.example> <https://b.example>", "a.example https://b.example"),
        ("<mailto:a@b.example|a@b.example> <tel:555|call>", "a@b.example call (555)"),
        ("1 &lt; 2 &amp;lt; &lt;@U1&gt; <b>", "1 < 2 &lt; <@U1> <b>"),
    ],
)
def test_markup_becomes_plain_meaning(markup, meaning):
    assert plain(markup, {"U1": "Mei"}) == meaning


def test_only_real_mentions_count():
    assert mentioned_users("<@U1> <@W2|lee> &lt;@U3&gt; @U4") == {"U1", "W2"}


def test_what_a_person_typed_is_said_once_along_with_their_table():
    table = {
        "type": "table",
        "rows": [[{"type": "raw_text", "text": "id"}, None, rich(section(words("A1")))]],
    }
    message = {
        "text": "*look*",
        "blocks": [rich(section(words("look")))],
        "attachments": [{"blocks": [table]}],
    }
    assert message_text(message) == "*look*\n| id |  | A1 |"


def test_an_alert_is_read_from_its_blocks_and_attachments():
    button = {"type": "button", "text": {"type": "plain_text", "text": "Open"}, "url": "https://a.example"}
    message = {
        "bot_id": "B1",
        "text": "Disk full",
        "blocks": [
            {"type": "header", "text": {"type": "plain_text", "text": "Disk full"}},
            {"type": "section", "fields": [mrkdwn("*Host* db1")], "accessory": button},
            {"type": "divider"},
            {"type": "context", "elements": [mrkdwn("since"), mrkdwn("09:00")]},
        ],
        "attachments": [
            {"fallback": "Usage 99%", "title": "Usage", "fields": [{"title": "Free", "value": 0}]},
            {"fallback": "A graph"},
        ],
    }
    expected = "Disk full\n*Host* db1\n<https://a.example|Open>\nsince 09:00\nUsage\nFree: 0\nA graph"
    assert message_text(message) == expected


def test_an_apps_rich_text_keeps_its_structure_and_cannot_forge_a_mention():
    items = [section(words("ask "), {"type": "user", "user_id": "U1"}), section(words("<@U2>"))]
    listing = {"type": "rich_text_list", "style": "ordered", "elements": items}
    message = {"bot_id": "B1", "text": "Steps", "blocks": [rich(listing)]}
    assert message_text(message) == "Steps\n1. ask <@U1>\n2. &lt;@U2&gt;"


def test_a_forwarded_message_names_its_author():
    inner = [{"message": {"blocks": [rich(section(words("Late again")))]}}]
    shared = {"is_share": True, "author_id": "U2", "text": "Late again", "message_blocks": inner}
    assert message_text({"text": "fyi", "attachments": [shared]}) == "fyi\nForwarded from <@U2>:\nLate again"
