"""What the scenes about cards and policy share."""

from tests.scene import BOSS

ORDER = ("place_order", {"product": "A001", "quantity": 3})
LARGE, SMALL = ("refund", {"order": "large"}), ("refund", {"order": "small"})
BOSS_APPROVES = f'[policy.place_order]\napprovers = ["{BOSS}"]'
ABOVE_500 = f'[[policy.refund.when]]\nvalue = "facts.amount"\nabove = 500\napprovers = ["{BOSS}"]'


def order(quantity, product="A001", **more):
    return "place_order", {"product": product, "quantity": quantity, **more}


async def expire(scene, card):
    scene.rows("UPDATE calls SET remind_at = NULL, expires_at = 1 WHERE state = 'waiting'")
    await scene.slack.until(lambda: "Expired" in scene.reads(card))
    await scene.settle()


async def edit(scene, user, card, **values):
    await scene.click(user, scene.slack.current(card), "Edit")
    answer = await scene.slack.submit(user, scene.slack.modals[user], values)
    await scene.settle()
    return answer
