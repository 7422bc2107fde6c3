"""The manual's examples work, and it leaves nothing out."""

import re
import tomllib

import click
import pytest

from bot.cli import main
from bot.config.settings import parse_config, setting_names
from bot.playground import calls
from bot.words import catalogue
from tests.scene import ASKER, BOSS, ROOT
from tools.lint import lint

READMES = [ROOT / "README.md", ROOT / "README.zh-CN.md"]
PAGES = sorted((ROOT / "docs").glob("*.md"))
MANUAL = "\n".join(page.read_text(encoding="utf-8") for page in PAGES)


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def commands(group, path):
    for name in group.list_commands(None):
        command = group.get_command(None, name)
        yield from (
            commands(command, f"{path} {name}")
            if isinstance(command, click.Group)
            else [(f"{path} {name}", command)]
        )


def test_every_command_and_option_is_documented():
    found = dict(commands(main, "errand"))
    options = {
        flag
        for command in found.values()
        for param in command.params
        for flag in param.opts
        if flag.startswith("--")
    }
    assert [name for name in (*found, *options) if name not in MANUAL] == []


def test_every_setting_is_documented():
    code = " ".join(re.findall(r"```.*?```|`[^`\n]+`", MANUAL, re.DOTALL))
    assert setting_names() - set(re.findall(r"\w+", code)) == set()


@pytest.mark.parametrize("page", [*READMES, *PAGES], ids=lambda page: page.name)
def test_links_lead_somewhere_and_toml_examples_parse(page, tmp_path):
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8")):
        assert (page.parent / target).exists(), target
    for example in examples(page, "toml"):
        document = tomllib.loads(re.sub(r"\$\{\w+_URL\}", "sqlite:///x.db", example))
        if "parameters" not in document:  # a fragment of a tool's table
            parse_config(document, tmp_path, {})


@pytest.mark.parametrize("readme", READMES, ids=lambda page: page.name)
async def test_the_readmes_tool_works(scene, readme):
    (scene.folder / "my_tools.py").write_text(examples(readme, "python")[0], encoding="utf-8")
    await scene.start(tools='files = ["my_tools.py"]')
    asked = await scene.ask("go", calls(("urge_order", {"order_id": "SO1"})))
    await scene.click(ASKER, scene.card(asked), "Approve", "Done.")
    assert "SO1" in scene.told and lint(scene.services.setup.registry) == []


async def test_the_policy_examples_do_what_their_page_says(scene):
    policies = "\n".join(examples(ROOT / "docs" / "approvals.md", "toml"))
    await scene.start(policies.replace("arguments.amount", "facts.amount"))  # this refund is of a whole order
    step = calls(("refund", {"order": "large"}), ("place_order", {"product": "A", "quantity": 1}))
    refund, order = scene.cards(await scene.ask("go", step))
    assert f"Needs 1 of: <@{BOSS}>" in scene.reads(refund) and "Needs 2 of" in scene.reads(order)


def test_every_sentence_has_both_languages_with_the_same_blanks():
    for key, entry in catalogue().items():
        english, chinese = (set(re.findall(r"\{(\w+)", entry[language])) for language in ("en", "zh"))
        assert english == chinese, key
