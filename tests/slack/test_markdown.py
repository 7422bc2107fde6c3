import html
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from bot.slack.defuse import JOINER
from bot.slack.markdown import Preview, escape, render, visible

PARSER = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
PING = re.compile(r"<!(here|channel|everyone|subteam)|(?<![a-z0-9])@(here|channel|everyone)|<@(?!U1>)", re.I)


def messages(text):
    return [part.markdown for part in render(text, {"U1"})]


def shown(text):
    (message,) = messages(text)
    return message.replace(JOINER, "")


def assert_harmless(markdown):
    tokens = PARSER.parse(markdown)
    for reading in (markdown, html.unescape(markdown), html.unescape(PARSER.render(markdown))):
        assert not PING.search(reading)
    assert not re.search(r"<https?:[^\s<>|]*\|[^|]", markdown)
    for child in (child for token in tokens for child in token.children or ()):
        assert child.type not in ("link_open", "image") or child.markup == "autolink"
    return tokens


def assert_valid(part):
    tokens = assert_harmless(part.markdown)
    assert part.markdown.strip()
    assert len(part.markdown.encode("utf-16-le")) <= 24_000
    assert 2 * sum(token.type in ("heading_open", "hr", "table_open") for token in tokens) + 1 < 50
    assert part.fallback
    assert not re.search(r"[<>]|://", part.fallback)
    assert not PING.search(part.fallback)


@pytest.mark.parametrize(
    "text",
    [
        "Order 1042 has shipped.",
        "- one\n  - two\n    - three\n\n| a | b |\n|---|---|\n| 1 | 2 |\n\n# Done & dusted, 1 < 2",
        "Write to ops@channel.example, <@U1>.",
        "```html\n<!DOCTYPE>\n@tool\nrun[0](x) && [a](https://b.example) 请**快**\n\n\nif a[0]:\n```",
        "1. Run\n   ```\n   [a](https://b.example)\n   ```\n2. Then `[a](https://b.example)`",
    ],
)
def test_harmless_markdown_stays_as_written(text):
    assert messages(text) == [text]


@pytest.mark.parametrize(
    "ping",
    [
        "<!here>",
        "<!subteam^S1|@ops>",
        "@Channel",
        "请@everyone",
        "&lt;!here&gt;",
        "<\\!here>",
        "&#64;h&#x65;re",
        "<@U2>",
    ],
)
@pytest.mark.parametrize("frame", ["{}", "`{}`", "```\n{}\n```"])
def test_no_spelling_of_a_ping_survives_and_the_words_do(ping, frame):
    text = frame.format(ping)
    assert_valid(*render(text, {"U1"}))
    assert shown(text) == text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[the docs](https://a.example/?x=1&y=2)", "the docs (https://a.example/?x=1&y=2)"),
        ("[https://a.example](https://a.example)", "https://a.example"),
        ("![chart](https://a.example/c.png)", "chart (https://a.example/c.png)"),
        ("[![a](https://a.example)](https://b.example)", "a (https://a.example) (https://b.example)"),
        ("<https://a.example|`here`>", "`here` (https://a.example)"),
        ("See [docs][1].\n\n[1]: https://a.example", "See [docs][1].\n\n[1]: https://a.example"),
        ("https://a.example/@channel", "https://a.example/%40channel"),
        ("`a\nb` [x](https://a.example) `c`", "`a\nb` [x](https://a.example) `c`"),
    ],
)
def test_every_link_shows_its_target(text, expected):
    (part,) = render(text, ())
    assert_valid(part)
    assert part.has_links
    assert shown(text) == expected


def test_only_addresses_count_as_links():
    assert not render("It costs 3.50. Thanks.", ())[0].has_links
    assert render("See shop.example", ())[0].has_links


@pytest.mark.parametrize(
    ("text", "expected"),
    [("请**立即**处理。", "请 <strong>立即</strong> 处理。"), ("**注意：**请", "<strong>注意：</strong> 请")],
)
def test_bold_next_to_chinese_renders(text, expected):
    assert PARSER.renderInline(shown(text)) == expected


def test_a_long_fence_is_reopened_in_each_message():
    code = [f"    line_{number} = {number}" for number in range(1500)]
    parts = messages("\n".join(["```python", *code, "```"]))
    fences = [token for part in parts for token in PARSER.parse(part)]
    assert len(parts) > 1
    assert {(fence.type, fence.info) for fence in fences} == {("fence", "python")}
    assert "".join(fence.content for fence in fences).splitlines() == code


def test_a_long_table_repeats_its_header():
    header, rows = ["| id | state |", "|---|---|"], [f"| {number} | sent |" for number in range(250)]
    parts = [part.split("\n") for part in messages("\n".join(header + rows))]
    assert [part[:2] for part in parts] == [header] * 3
    assert [row for part in parts for row in part[2:]] == rows


def test_many_headings_and_much_defused_text_stay_within_the_limits():
    for text in ("# Step\ndone\n\n---\n" * 60, "<https://a.example|<!here>" * 1000):
        parts = render(text, ())
        assert len(parts) > 1
        for part in parts:
            assert_valid(part)


def test_a_table_too_wide_for_slack_becomes_code():
    assert shown("|a" * 21 + "|\n" + "|-" * 21 + "|").startswith("```\n|a|a")


def test_a_long_paragraph_is_cut_between_sentences():
    text = "订单已经发货了🎉。" * 3000
    parts = messages(text)
    assert "".join(parts) == text
    assert [part[-1] for part in parts] == ["。"] * 3


def test_a_preview_holds_back_an_unfinished_word_and_stops_at_its_limit():
    preview = Preview({"U1"})
    assert [preview.feed(piece) for piece in ("Hi <@", "U1> 你", "好 <!he")] == ["Hi ", "<@U1> 你", "好 "]
    assert preview.feed("re> https://a.example ").replace(JOINER, "") == "<!here> `https://a.example` "
    assert 9000 < len("".join(preview.feed("字" * 100) for _ in range(100)).encode()) <= 10_000


def test_values_are_escaped_and_hidden_characters_spelt_out():
    assert escape("<!here> & co") == "&lt;!here&gt; &amp; co"
    assert visible("a\u202eb\u200dc\x1b\U000e0041") == "a⟨U+202E⟩b⟨U+200D⟩c⟨U+001B⟩⟨U+E0041⟩"
    ordinary = "订单\u3000好\n👩🏽‍💻 ❤️‍🔥 ⚠️ 1️⃣ 🇨🇳"
    assert visible(ordinary) == ordinary


SYNTAX = [
    *"<>!@&\\*_`[]()|#:- \n\r\0",
    *[
        "here",
        "channel",
        "<!here>",
        "<!",
        "subteam^S1",
        "<@U1>",
        "<@U2>",
        "&lt;",
        "&#64;",
        "&#33;",
        "**",
        "请",
    ],
    *["\n\n", "\n```\n", "\n~~~\n", "\n> ", "\n- ", "    ", "\n# ", "\n---\n", "\n|a|b|\n|-|-|\n", "\n===\n"],
    *["https://a.example", "](https://a.example)", "[x]", "\n[x]: ", "<https://a.example|", "😀", "\ud83d"],
]


@st.composite
def answers(draw):
    pieces = draw(st.lists(st.sampled_from([*SYNTAX, *[" WORD "] * 8]) | st.text(max_size=3), max_size=40))
    numbers = iter(range(10**6))
    text = "".join(pieces) * draw(st.sampled_from([1, 1, 1, 2, 30, 300]))
    return re.sub("WORD", lambda _: f"w{next(numbers)}w", text)


@settings(derandomize=True, deadline=None, database=None, max_examples=150)
@given(answers(), st.lists(st.integers(0, 200)))
def test_any_text_split_anywhere_gives_valid_messages_with_every_word_and_no_ping(text, cuts):
    parts = render(text, {"U1"})
    for part in parts:
        assert_valid(part)
    words = re.compile(r"w\d+w")
    assert set(words.findall(" ".join(part.markdown for part in parts))) == set(words.findall(text))

    preview, cuts = Preview({"U1"}), sorted(cuts)
    streamed = "".join(
        preview.feed(text[start:end]) for start, end in zip([0, *cuts], [*cuts, None], strict=True)
    )
    assert_harmless(streamed)
    assert not re.search(r"://|\w\.[a-z]", html.unescape(PARSER.render(streamed)))
    assert len(streamed.encode()) <= 10_000
