import os
import py_compile

import pytest

from tests.tools.calling import call
from tools.files import load_files
from tools.options import LoadError
from tools.settings import ToolSettings
from tools.toolbox import Toolbox


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def source(name, result="1", imports=""):
    return f"from tools import tool\n{imports}\n@tool\ndef {name}():\n    return {result}\n"


@pytest.fixture
async def load(tmp_path):
    toolbox = Toolbox(lambda: None)

    async def load(**tables):
        return await toolbox.load(ToolSettings.model_validate(tables, context={"folder": tmp_path}))

    load.problems = toolbox.problems
    yield load
    await toolbox.close()


async def test_files_and_folders_may_be_called_tools_or_storage(tmp_path):
    write(tmp_path / "tools/storage.py", source("first"))
    write(tmp_path / "tools/more/second.py", source("second", imports="from ..storage import first"))
    write(tmp_path / "tools/.draft.py", "broken(")
    write(tmp_path / "tools.py", source("third"))
    loaded = load_files([tmp_path / "tools", tmp_path / "tools.py"])
    assert sorted(tool.name for tool in loaded) == ["first", "second", "third"]


@pytest.mark.parametrize("imports", ["import rates", "from . import rates"])
async def test_an_edit_of_the_same_size_in_the_same_second_is_seen_even_next_door(tmp_path, imports):
    for digit in "12":
        files = [
            write(tmp_path / "fees.py", source("fee", f"[{digit}, rates.RATE]", imports)),
            write(tmp_path / "rates.py", f"RATE = {digit}"),
        ]
        for file in files:
            os.utime(file, (1e9, 1e9))
            if digit == "1":
                py_compile.compile(file)
        [fee] = load_files(files[:1])
        assert (await call(fee)).value == [int(digit)] * 2


async def test_postponed_annotations_and_a_byte_order_mark_work(tmp_path):
    text = """\ufefffrom __future__ import annotations
from dataclasses import dataclass
from tools import Context, tool

@dataclass
class Place:
    city: str

@tool
def visit(place: Place, ctx: Context) -> str:
    return place.city
"""
    [visit] = load_files([write(tmp_path / "my.tools.py", text)])
    assert (await call(visit, place={"city": "上海"})).text == "上海"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\ndef broken(:\n", "line 2: .*syntax"),
        ("\n\nimport not_installed\n", "line 3: .*Install it"),
        ("import sys\nsys.exit(1)\n", "line 2: SystemExit"),
        ("from tools import tool\n@tool\ndef f(city): ...\n", "line 2: .*city: str"),
    ],
)
def test_a_broken_file_is_named_with_its_line_and_the_fix(tmp_path, text, message):
    with pytest.raises(LoadError, match=f"mine.py, {message}"):
        load_files([write(tmp_path / "mine.py", text)])


def test_a_file_that_hangs_is_given_up_on_and_loads_once_mended(tmp_path, monkeypatch):
    file = write(tmp_path / "mine.py", "import threading\nthreading.Event().wait()")
    with monkeypatch.context() as hurried:
        hurried.setattr("tools.files.LOAD_SECONDS", 0.2)
        with pytest.raises(LoadError, match=r"mine\.py: it did not finish loading"):
            load_files([file])
    assert [tool.name for tool in load_files([write(file, source("mended"))])] == ["mended"]


def test_a_missing_file_and_a_repeated_name_are_named(tmp_path):
    with pytest.raises(LoadError, match=r"gone\.py does not exist"):
        load_files([tmp_path / "gone.py"])
    with pytest.raises(LoadError, match=r"b\.py.*twin.*a\.py"):
        load_files([write(tmp_path / name, source("twin")) for name in ("a.py", "b.py")])


async def test_there_are_no_tools_by_default(load, tmp_path):
    assert not await load()
    assert not list(tmp_path.iterdir())


async def test_the_operator_adjusts_any_tool_by_its_own_name(load, tmp_path):
    write(tmp_path / "mine.py", source("催单"))
    tools = {"files": ["mine.py"], "builtin": ["shop"]}
    registry = await load(tools=tools, tool={"催单": {"timeout": 5}, "get_order": {"title": "查单"}})
    assert (next(iter(registry.values())).timeout, registry["get_order"].title) == (5, "查单")
    assert (tmp_path / "shop.db").exists()
    with pytest.raises(LoadError, match=r"\[tool.get_ordr\].*Did you mean get_order"):
        await load(tools=tools, tool={"get_ordr": {"timeout": 5}})


async def test_a_dead_source_costs_only_the_tools_that_need_it(load, tmp_path):
    write(tmp_path / "mine.py", source("first") + source("second"))
    registry = await load(
        tools={"files": ["mine.py"]},
        mcp={"dead": {"command": str(tmp_path / "absent")}},
        tool={"remote": {"timeout": 5}, "second": {"lookup": "remote"}},
    )
    assert list(registry) == ["first"]
    assert "remote" in load.problems()["second"]


async def test_a_misspelt_mask_is_an_error_even_while_a_document_is_unreadable(load, tmp_path):
    write(tmp_path / "docs/huge.md", "x" * 6_000_000)
    with pytest.raises(LoadError, match="Did you mean search_knowledge"):
        await load(documents={"folder": "docs"}, tool={"search_knowlege": {"mask": ["phone"]}})


async def test_a_failed_reload_leaves_the_last_good_tools_working(load, tmp_path):
    write(tmp_path / "docs/returns.md", "# Returns\nThirty days.")
    registry = await load(documents={"folder": "docs"})
    with pytest.raises(LoadError):
        await load(tool={"nothing": {}})
    assert "Thirty days" in (await call(registry["search_knowledge"], query="returns")).text
