import asyncio

import pytest

from bot.config import ConfigError, load_config
from bot.models import ModelError, ModelSettings
from tests.models.provider import PROMPT, Raw, refuses, says


async def test_a_provider_gets_the_key_and_the_headers_set_but_no_cookie_or_facts_of_the_machine(provider):
    reply = Raw(says("Hi"), headers={"Set-Cookie": "seen=1"})
    model = provider.serves(reply, base_url=provider.url + "/", api_key="key", headers={"User-Agent": "shop"})
    for _ in range(2):
        await model.ask(PROMPT, [])
    request = provider.requests[-1]
    assert request.path == "/v1/chat/completions"
    assert request.headers.getall("User-Agent") == ["shop"]
    assert (request.headers["Authorization"], request.content_type) == ("Bearer key", "application/json")
    assert [name for name in request.headers if name.lower().startswith(("x-", "cookie"))] == []


async def test_replies_and_refusals_may_be_compressed_and_share_a_connection(provider):
    refusal, log = refuses(503, "Too busy"), []
    refusal.compressed = True
    assert (await provider.serves(refusal, Raw(says("Hi"), compressed=True)).ask(PROMPT, log)).text == "Hi"
    assert "Too busy" in log[0].error
    assert len({request.protocol for request in provider.requests}) == 1


async def test_https_goes_through_the_proxy_which_never_sees_the_key(provider, monkeypatch):
    seen, log = [], []

    async def refuse(reader, writer):
        seen.append((await reader.readuntil(b"\r\n\r\n")).decode())
        writer.write(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n")
        writer.close()

    async with await asyncio.start_server(refuse, "127.0.0.1", 0) as proxy:
        monkeypatch.setenv("https_proxy", f"http://me:hunter2@127.0.0.1:{proxy.sockets[0].getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "elsewhere")
        assert (await provider.serves(says("Hi")).ask(PROMPT, [])).text == "Hi"
        model = provider.serves(base_url=provider.url.replace("http", "https"), api_key="sk-12345678")
        with pytest.raises(ModelError, match="403"):
            await model.ask(PROMPT, log)
    assert seen[0].startswith("CONNECT 127.0.0.1:")
    assert "Basic bWU6aHVudGVyMg==" in seen[0]
    assert "sk-12345678" not in seen[0]
    assert "hunter2" not in log[0].error


@pytest.mark.parametrize(
    ("settings", "fix"),
    [
        ({"base_url": "http://127.0.0.1:99999/v1"}, "such as http"),
        ({"base_url": "http://127.0.0.1/v1\n"}, "such as http"),
        ({"base_url": "http://me:hunter2@127.0.0.1/v1"}, "give credentials as"),
        ({"base_url": "http://127.0.0.1/v1?api-version=1"}, "can't hold"),
        ({"api_key": "hunter2，"}, "copy it again"),
        ({"headers": {"X-Team": "hunter2\n"}}, "X-Team holds a line break"),
    ],
)
def test_what_cannot_be_sent_is_refused_with_the_settings(settings, fix):
    with pytest.raises(ValueError, match=fix) as raised:
        ModelSettings(**settings)
    assert "hunter2" not in str(raised.value)


def test_a_fault_in_a_variable_names_the_variable(tmp_path):
    with pytest.raises(ConfigError, match=r"^OPENAI_API_KEY: holds"):
        load_config(tmp_path, {"OPENAI_API_KEY": "sk-密钥"})
