import pytest

from tools import tool
from tools.lint import lint
from tools.registry import Registry
from tools.settings import ToolSettings
from tools.toolbox import Toolbox

CLEAR = "Seats left on one flight, by cabin. Not for prices."
TEXT = {"type": "string", "description": "As the user gave it."}


def make(name="seats", description=CLEAR, read_only=True, **properties):
    parameters = {"type": "object", "properties": properties}
    return tool(lambda: None, name=name, description=description, read_only=read_only, parameters=parameters)


def holding(child):
    return {"type": "object", "description": "A part.", "properties": {"part": child}}


@pytest.mark.parametrize(
    ("tools", "rule"),
    [
        ([make(description="")], "no-description"),
        ([make(description="Gets seats data.")], "vague-description"),
        ([make(description=CLEAR * 30)], "long-description"),
        ([make(description="Books a cabin on one flight.", read_only=False)], "unbounded-write"),
        ([make(), make("places", CLEAR.replace("left", "free"))], "alike"),
        ([make(flight={"type": "string"})], "undescribed-parameter"),
        ([make(p1=TEXT)], "cryptic-parameter"),
        ([make(startDate=TEXT)], "free-text-date"),
        ([make(status=TEXT)], "free-text-choice"),
        ([make(trip=holding(holding(TEXT)))], "deep-nesting"),
    ],
)
def test_each_fault_gives_its_finding_and_no_other(tools, rule):
    assert [finding.rule for finding in lint(Registry(tools))] == [rule]


def test_a_clear_chinese_write_passes():
    assert (
        lint(Registry([make(description="为已付款的订单申请退款。不要用于查询进度。", read_only=False)]))
        == []
    )


async def test_the_built_in_tools_pass(tmp_path):
    tables = {"tools": {"builtin": ["shop", "weather"]}, "documents": {"folder": "."}}
    toolbox = Toolbox(lambda: None)
    registry = await toolbox.load(ToolSettings.model_validate(tables, context={"folder": tmp_path}))
    await toolbox.close()
    assert len(registry) > 12
    assert lint(registry) == []
