import re
from pathlib import Path

from tests.tools.calling import call
from tools.lint import lint
from tools.options import ToolOptions
from tools.registry import Registry
from tools.shop.layouts import LAYOUTS
from tools.toolbox import load_files

MANUAL = (Path(__file__).parents[2] / "docs" / "tools.md").read_text(encoding="utf-8")


async def test_the_manuals_example_works_and_passes_lint(tmp_path):
    file = tmp_path / "my_tools.py"
    file.write_text(re.search(r"```python\n(.*?)```", MANUAL, re.DOTALL)[1], encoding="utf-8")
    registry = Registry(load_files([file]))
    assert lint(registry) == []
    assert (await call(registry["refund"], order_id="SO1001", reason="Broken")).text.startswith(
        "Refunded 398.00"
    )
    assert (await call(registry["get_payment"], order_id="SO1001")).kind == "not_found"


def test_the_manual_names_every_option_and_column():
    names = [*ToolOptions.model_fields, *(column.name for layout in LAYOUTS.values() for column in layout)]
    assert [name for name in names if f"`{name}`" not in MANUAL] == []
