"""Daily limits on tokens and cost."""

from datetime import UTC, datetime, time, timedelta
from zoneinfo import ZoneInfo

from bot.agent.workspace import Person
from bot.config.settings import BudgetSettings
from bot.words import say
from storage import Store
from storage.history import Spent


async def budget_refusal(store: Store, budget: BudgetSettings, person: Person, language: str) -> str | None:
    if not budget.model_fields_set:
        return None
    own, everyones = await store.spent_today(person.id)
    if _reached(own, budget.user_tokens, budget.user_cost):
        key = "budget_user"
    elif _reached(everyones, budget.total_tokens, budget.total_cost):
        key = "budget_total"
    else:
        return None
    midnight = datetime.combine(datetime.now(UTC).date() + timedelta(days=1), time(), UTC)
    when = midnight.astimezone(ZoneInfo(person.timezone)).strftime("%Y-%m-%d %H:%M")
    return say(language, key, when=f"{when} ({person.timezone})")


def _reached(spent: Spent, tokens: int | None, cost: float | None) -> bool:
    return (tokens is not None and spent.tokens >= tokens) or (cost is not None and spent.cost >= cost)
