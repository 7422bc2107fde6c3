import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.models import RESTART, clip, estimate_tokens
from bot.models.visible import VisibleText


@pytest.mark.parametrize(
    ("raw", "shown", "leaked"),
    [
        ("<think>a <tool_call></think>\n\n1 < 2 <", "1 < 2 <", False),
        ("Hi<think>unclosed", "Hi", False),
        ("Hi<function=get_stock>", "Hi", True),
        ("Hi<｜DSML｜invoke>", "Hi", True),
        ("Use `<think>` tags", "Use `<think>` tags", False),
    ],
)
def test_thoughts_and_call_markup_never_show_wherever_the_text_is_split(raw, shown, leaked):
    for cut in range(len(raw)):
        pieces = []
        text = VisibleText(pieces.append)
        text.feed(raw[:cut])
        text.feed(raw[cut:])
        assert (text.finish(), "".join(pieces), text.leaked_call) == (shown, shown, leaked)


def test_a_thought_that_the_template_opened_is_taken_back():
    pieces = []
    text = VisibleText(pieces.append)
    text.feed("Hmm</think>Hi")
    assert (text.finish(), pieces) == ("Hi", ["Hmm", RESTART, "Hi"])


def test_chinese_and_digits_count_a_token_each():
    assert [estimate_tokens(text) for text in ("订单已发货", "12345", "shipped it")] == [5, 5, 4]


@settings(derandomize=True, deadline=None, database=None)
@given(st.text("a1 订😀\ud83d"), st.integers(0, 20))
def test_clip_gives_the_longest_prefix_that_fits(text, tokens):
    prefixes = (text[:end] for end in range(len(text), -1, -1))
    assert clip(text, tokens) == next(prefix for prefix in prefixes if estimate_tokens(prefix) <= tokens)
