from typing import get_args

import pytest

from bot.config import ConfigError
from bot.review.evaluation.cases import Kind, load_cases, name_faults, select
from bot.review.evaluation.matching import agrees, holds, is_question
from bot.review.evaluation.shop import SHOP_CASES
from tools.shop import shop_tools

START = "- name: pens\n  kind: one_tool\n  messages: Hello\n"
BOMB = "- &a0 [x, x]\n" + "".join(f"- &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "must be a list of cases"),
        ("name: pens", "must be a list of cases"),
        ("- name: a: b", "line 1"),
        (START, "case pens: it expects nothing"),
        (START + "  say: hi", "case pens: say is not a key. Did you mean says?"),
        (START + "  says: [no]", "case pens: says.1: write text or a list of texts, with quotes"),
        (START + "  says: a\n  says: b", "says is given twice"),
        (START + "  calls: get_stock", "case pens: calls: write a list"),
        (START + "  calls: [get_stock]", "case pens: calls.1: write each as"),
        (START + "  calls: [{tool: a, argument: {}}]", "Did you mean arguments?"),
        (START + "  says: a\n  results: [{tool: a}]", "results.1: give either a result or an error"),
        ((START + "  says: a\n") * 2, "case pens: the name is used twice"),
        ("- {kind: one_tool, messages: a, says: a}", "case 1: name is missing"),
        ("- !!python/object/apply:os.getcwd []", "not usable YAML"),
        pytest.param(BOMB, "Use fewer aliases", id="aliases"),
        pytest.param("- " * 2000, "not usable YAML", id="nesting"),
    ],
)
def test_a_bad_file_names_the_case_and_the_fix(tmp_path, text, message):
    (tmp_path / "cases.yaml").write_text(text)
    with pytest.raises(ConfigError) as refusal:
        load_cases(tmp_path / "cases.yaml")
    assert message in str(refusal.value)


def test_a_date_compares_with_the_text_that_a_model_sends(tmp_path):
    (tmp_path / "cases.yaml").write_text(START + "  calls: [{tool: a, arguments: {since: 2026-01-02}}]")
    [case] = load_cases(tmp_path / "cases.yaml")
    assert case.calls[0].arguments == {"since": "2026-01-02"}


def test_the_shipped_cases_fit_the_shop_and_cover_each_kind_in_both_languages(tmp_path):
    cases = load_cases(SHOP_CASES)
    tools = {tool.name: tool for tool in shop_tools(tmp_path / "shop.db")}
    assert len(cases) >= 40
    assert [fault for case in cases for fault in name_faults(case, tools)] == []
    assert len({(case.kind, case.messages[-1].isascii()) for case in cases}) == 2 * len(get_args(Kind))
    assert len(select(cases, ["progress-*"])) == len(select(cases, ["chase-*"])) == 6
    with pytest.raises(ConfigError, match="Did you mean branching"):
        select(cases, ["branches"])


@pytest.mark.parametrize(
    ("text", "fact", "held"),
    [
        ("It costs ¥1,299.00.", "1299", True),
        ("库存４２件", "42", True),
        ("库存：5，运费 CNY42", "42", True),
        ("420 or 4.2 or 0.42", "42", False),
        ("See B005.", "5", False),
        ("5. Ask again", "5", False),
        ("订单so1001已取消", "SO1001", True),
        ("SO10012", "SO1001", False),
        ("It is unpaid.", "paid", False),
        ("It hasn’t\nshipped.", "hasn't shipped", True),
    ],
)
def test_a_fact_is_held_whole_or_not_at_all(text, fact, held):
    assert holds(text, [fact]) is held


def test_a_request_counts_as_a_question():
    assert all(map(is_question, ["Which?", "哪个？", "请提供订单号。", "Please send the id."]))
    assert not any(map(is_question, ["It is done.", "请求已完成。"]))


def test_arguments_agree_on_what_the_case_names():
    assert agrees({"id": 1001, "items": [{"sku": "a1"}]}, {"id": "1001", "items": [{"sku": "A1", "n": 2}]})
    assert not agrees({"items": [{"sku": "a1"}]}, {"items": [{"sku": "a1"}, {"sku": "a2"}]})
    assert not agrees({"note": "none"}, {})
