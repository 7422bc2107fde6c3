"""`/errand`."""

from slack_bolt.async_app import AsyncApp

from bot.agent.workers import Agent
from bot.slack.api import SlackApi
from bot.slack.directory import Directory


class Desk:
    def __init__(self, api: SlackApi, agent: Agent, directory: Directory) -> None: ...

    def listen(self, app: AsyncApp) -> None: ...
