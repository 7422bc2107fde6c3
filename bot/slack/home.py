"""App Home: the approvals that wait for this person, and what the bot can do for them."""

from bot.agent.access import ANYWHERE
from bot.agent.workers import Agent
from bot.slack.blocks import Block, context, header, labelled, section, shorten
from bot.slack.cards import card_blocks
from bot.slack.markdown import visible
from bot.words import say

CARDS = 8  # of at most eleven blocks each, in a view of a hundred
TOOLS = 40


async def home_view(agent: Agent, user: str, banner: str | None = None) -> Block:
    services = agent.services
    person = await services.workspace.person(user)
    language, registry = services.language(person), services.setup.registry
    cards, total = await agent.approvals.waiting_for(user, CARDS)
    blocks = [section(f"⚠️ {banner}")] if banner else []
    blocks.append(header(say(language, "home_waiting", count=total)))
    for card in cards:
        blocks += [*card_blocks(card, language, away=True), {"type": "divider"}]
    if total != len(cards) or not total:
        blocks.append(context(say(language, "home_more" if total else "home_none", count=total - len(cards))))

    permitted = await services.permitted(services.setup, person, ANYWHERE)
    tools = [tool for tool in registry.values() if tool.name in permitted]
    blocks += [
        header(say(language, "home_tools")),
        context(say(language, "home_how" if tools else "home_no_tools")),
    ]
    rows = []
    for tool in tools[:TOOLS]:
        asks = say(language, "home_asks") if services.setup.policy(tool).may_ask else ""
        first_sentence = tool.description.partition("\n")[0].partition(". ")[0]
        rows.append((shorten(tool.title, 40) + asks, shorten(visible(first_sentence), 120) or "—"))
    if rows:
        blocks.append(labelled(rows))
    if len(tools) > TOOLS:
        blocks.append(context(say(language, "home_more", count=len(tools) - TOOLS)))
    return {"type": "home", "blocks": blocks}
