"""Using `/errand` in a scene."""

from bot.playground import calls
from tests.scene import ADMIN, ASKER, BOSS

BOSS_APPROVES = f'[policy.place_order]\napprovers = ["{BOSS}"]'


async def errand(scene, text, user=ADMIN):
    """The private answer."""
    before = len(scene.slack.private(user))
    await scene.slack.command(user, text)
    await scene.settle()
    (answer,) = scene.slack.private(user)[before:]
    return answer


def table(message):
    """Its rows, each by heading."""
    for block in message.blocks:
        if block["type"] == "table":
            head, *rows = ([cell["text"] for cell in row] for row in block["rows"])
            return [dict(zip(head, row, strict=True)) for row in rows]
    return []


async def order(scene, product="A001", *, text="order it", user=ASKER, by=BOSS, button="Approve", **more):
    """A write, from question to answer. With no button, it is left at its card."""
    arguments = {"product": product, "quantity": 3, "remark": more.pop("remark", "")}
    asked = await scene.ask(text, calls(("place_order", arguments)), user=user, **more)
    if button:
        await scene.click(by, scene.card(asked), button, "That is settled.")
    return asked
