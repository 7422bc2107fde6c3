"""Making things smaller with the cheaper model: old turns into a summary, a long result into its gist."""

from bot.agent import prompts, telling
from bot.agent.requests import Subject, ask
from bot.agent.services import Services
from bot.agent.setup import Setup
from bot.agent.window import SUMMARY, Window, usable_tokens
from bot.models import clip, estimate_tokens
from bot.models.shapes import ModelError, Prompt
from storage.records import Call, Request, Turn

MAX_SUMMARY_TOKENS = 3000
MAX_LEDGER_ENTRIES = 40
INSTRUCTION_TOKENS = 150
HEADING = "[Summary of the earlier conversation]"


class Folder:
    def __init__(self, services: Services, setup: Setup, turn: Turn, token_scale: float) -> None:
        self._services, self._turn, self._model = services, turn, setup.summary_model
        self._limit = int(usable_tokens(self._model) / token_scale) - INSTRUCTION_TOKENS

    async def fold(self, window: Window, question: str = "") -> None:
        """Summarise the older rows, which must be on disk. `question` is still being answered."""
        store, folded = self._services.store, window.rows_to_fold()
        if not (folded or window.summary):
            return
        previous = window.summary
        covers = folded[-1].seq if folded else previous.covers if previous else 0
        tokens = min(window.share(SUMMARY), MAX_SUMMARY_TOKENS) - 40
        writes = await store.recent_writes(self._turn.thread_id, MAX_LEDGER_ENTRIES)
        carried = [telling.ledger(writes, tokens // 2)]
        if question and not any(row.text == question for row in window.rows[len(folded) :]):
            carried.append(f"The request in hand:\n{clip(question, tokens // 4)}")
        tokens -= sum(map(estimate_tokens, carried))

        messages = prompts.conversation(previous, folded)
        prompt = prompts.summary_prompt(prompts.SUMMARISE.format(words=_words(tokens)), messages, self._limit)
        size = estimate_tokens(prompt.messages[0].text)
        subject = Subject(
            self._turn.id, "summary", size, previous.id if previous else None, covers, None, self._limit
        )
        gist = await self._try(prompt, subject) or prompts.transcript(messages, tokens)
        text = "\n\n".join(filter(None, [HEADING, clip(gist, tokens), *carried]))
        window.replace_with(await store.record_summary(self._turn.thread_id, previous, folded, text))

    async def distil(self, call: Call, tokens: int) -> str | None:
        prompt = prompts.distil_prompt(prompts.DISTIL.format(words=_words(tokens)), call, self._limit)
        size = estimate_tokens(prompt.messages[0].text)
        gist = await self._try(prompt, Subject(self._turn.id, "distil", size, None, 0, call.id, self._limit))
        return gist and telling.distilled_result(call, clip(gist, tokens))

    async def _try(self, prompt: Prompt, subject: Subject) -> str | None:
        requests: list[Request] = []
        try:
            text = (await ask(self._services, self._model, prompt, subject, requests)).text
        except ModelError:
            text = None  # it is on record, and the caller can cut instead
        await self._services.store.record_requests(self._turn.asker, requests)
        return text


def _words(tokens: int) -> int:
    """Rounded, so that few versions of the instruction are stored."""
    return max(tokens // 100 * 50, 50)
