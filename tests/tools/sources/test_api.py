import asyncio
import json

import pytest
from aiohttp import web

from tests.tools.sources.backends import BODY, free_port
from tools.definition import BadArguments, ToolError, Unconfirmed
from tools.options import LoadError

ORDERS = """
[api.shop]
url = "{url}/v1/"
headers = {{ Authorization = "Bearer hunter2-token" }}
query = {{ key = "query/secret" }}
{more}
[api.shop.tools.look]
request = "GET /orders/{{id}}"
parameters.id = "The order."
[api.shop.tools.change]
request = "PUT /orders/{{id}}"
parameters.id = "The order."
"""


def answer(data=None, **options):
    async def handler(request):
        return web.Response(**options) if data is None else web.json_response(data, **options)

    return handler


@pytest.fixture
def shop(serve, load):
    async def start(handler, more=""):
        backend = await serve({"* /{path:.*}": handler})
        return backend, await load(ORDERS.format(url=backend.url, more=more))

    return start


async def test_get_reads_and_the_rest_write_with_an_idempotency_key(shop):
    backend, tools = await shop(answer({"ok": 1}))
    assert await tools("look", id="7") == await tools("change", id="7") == {"ok": 1}
    assert (tools["look"].read_only, tools["change"].read_only) == (True, False)
    read, write = backend.seen
    assert (read.path, read.query["key"]) == ("/v1/orders/7", "query/secret")
    assert read.headers["Authorization"] == "Bearer hunter2-token"
    assert "Idempotency-Key" not in read.headers
    assert write.headers["Idempotency-Key"] == "errand-call7"


async def test_parameters_take_the_apis_own_names_and_places(shop):
    backend, tools = await shop(
        answer({"data": {"id": 9, "noise": 1}}),
        """
        [api.shop.tools.refund]
        request = "POST /refunds"
        query = { tag = "{tags}", note = "for {note}" }
        headers = { X-User = "{asker}" }
        body = { pay.amt = "{amount}", extra.note = "{note}", by = "{approver}", ref = "e-{call_id}" }
        parameters.amount = { type = "number" }
        parameters.tags = { type = "array" }
        parameters.note = { optional = true }
        parameters.currency = { default = "CNY" }
        result = "data.id"
        """,
    )
    assert tools["refund"].validate({"amount": 1, "tags": []})["currency"] == "CNY"
    assert await tools("refund", amount=9.5, tags=["a&b=c", "{asker}"]) == 9
    [request] = backend.seen
    assert list(request.query.items()) == [("tag", "a&b=c"), ("tag", "{asker}"), ("key", "query/secret")]
    assert request.headers["X-User"] == "U0ASKER"
    sent = {"pay": {"amt": 9.5}, "by": "U0BOSS,U0CFO", "ref": "e-call7", "currency": "CNY"}
    assert json.loads(request[BODY]) == sent
    with pytest.raises(BadArguments, match="asker"):
        await tools("refund", amount=1, tags=[], asker="U0BOSS")


@pytest.mark.parametrize("value", ["a?b=c#d", "%2e%2e", "订单 1", "a@b:80", "{id}", "..;"])
async def test_an_argument_stays_one_segment(shop, value):
    backend, tools = await shop(answer({}))
    await tools("look", id=value)
    assert backend.seen[0].rel_url.parts == ("/", "v1", "orders", value)
    assert list(backend.seen[0].query) == ["key"]


@pytest.mark.parametrize("value", ["", ".", "..", "../admin", "7/refund", "a\\b", "a\nb"])
async def test_an_argument_that_could_leave_its_segment_is_refused_before_any_card(shop, value):
    _, tools = await shop(answer({}))
    with pytest.raises(BadArguments, match="id: must be one plain value"):
        tools["change"].validate({"id": value})


async def test_a_path_and_its_parameter_may_be_chinese(shop):
    more = '[api.shop.tools.find]\nrequest = "GET /订单/{单号}"\nparameters."单号" = "The order."'
    backend, tools = await shop(answer({}), more)
    await tools("find", 单号="7%")
    assert backend.seen[0].rel_url.parts == ("/", "v1", "订单", "7%")


async def test_an_argument_cannot_add_a_header(shop):
    more = '[api.shop.tools.note]\nrequest = "GET /"\nheaders.X-Note = "{note}"\nparameters.note = "A note."'
    _, tools = await shop(answer({}), more)
    with pytest.raises(BadArguments, match="one line"):
        tools["note"].validate({"note": "a\r\nX-Admin: yes"})


@pytest.mark.parametrize(
    ("handler", "write_error"),
    [
        (answer({"code": 40001}), ToolError),
        (answer(status=404), ToolError),
        (answer(status=429), ToolError),
        (answer(status=500), Unconfirmed),
        (answer(status=504), Unconfirmed),
        (answer(text="<html>Sign in</html>"), Unconfirmed),
        (answer({"other": 0}), Unconfirmed),
        (answer({"code": 0, "filler": "x" * 3_000_000}), Unconfirmed),
    ],
)
async def test_a_write_has_failed_only_when_the_api_says_so(shop, handler, write_error):
    backend, tools = await shop(handler, "success = { code = 0 }")
    with pytest.raises(write_error):
        await tools("change", id="7")
    assert len(backend.seen) == 1
    with pytest.raises(ToolError):
        await tools("look", id="7")


@pytest.mark.parametrize("code", ["200", "true", "OK"])
async def test_success_may_be_spelt_as_text_in_any_case(shop, code):
    _, tools = await shop(answer({"code": code}), 'success = { code = [200, true, "ok"] }')
    assert await tools("change", id="7") == {"code": code}


async def test_a_get_that_the_operator_calls_a_write_is_run_as_one(shop):
    _, tools = await shop(answer(status=500), "[tool.look]\nread_only = false")
    with pytest.raises(Unconfirmed):
        await tools("look", id="7")


async def test_a_write_whose_connection_drops_is_not_sent_again(shop):
    async def hang_up(request):
        request.transport.abort()
        return web.Response()

    backend, tools = await shop(hang_up)
    with pytest.raises(Unconfirmed, match="broke"):
        await tools("change", id="7")
    assert len(backend.seen) == 1


async def test_a_write_to_a_server_that_is_down_has_plainly_failed(load, sources):
    tools = await load(ORDERS.format(url=f"http://127.0.0.1:{free_port()}", more=""))
    with pytest.raises(ToolError, match="can't be reached") as raised:
        await tools("change", id="7")
    assert "secret" not in str(raised.value)
    assert sources.problems() == await sources.check() == {"api.shop": str(raised.value)}


async def test_https_goes_through_the_proxy_whose_refusal_is_a_plain_failure(shop, serve, load, monkeypatch):
    proxy = await serve({})
    monkeypatch.setenv("https_proxy", proxy.url.replace("http://", "me:hunter2@"))
    monkeypatch.setenv("no_proxy", "elsewhere")
    backend, plain = await shop(answer("direct"))
    assert await plain("look", id="7") == "direct"
    tools = await load(ORDERS.format(url=backend.url.replace("http", "https"), more=""))
    with pytest.raises(ToolError, match="ClientHttpProxyError") as raised:
        await tools("change", id="7")
    assert "hunter2" not in str(raised.value)
    [tunnel] = proxy.seen
    assert (tunnel.method, tunnel.headers["Proxy-Authorization"]) == ("CONNECT", "Basic bWU6aHVudGVyMg==")
    assert "Authorization" not in tunnel.headers
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with pytest.raises(ToolError, match="SSL"):
        await tools("change", id="7")


async def test_redirects_stay_on_the_host(shop, serve):
    elsewhere = await serve({"* /{path:.*}": answer({})})

    async def redirect(request):
        places = {"away": (307, elsewhere.url), "near": (302, "/end"), "loop": (307, "loop")}
        status, place = places.get(request.url.name, (200, ""))
        return web.json_response("arrived", status=status, headers={"Location": place})

    backend, tools = await shop(redirect)
    with pytest.raises(Unconfirmed, match="redirect"):
        await tools("change", id="near")
    assert len(backend.seen) == 1
    assert await tools("look", id="near") == "arrived"
    with pytest.raises(ToolError, match="another host"):
        await tools("look", id="away")
    with pytest.raises(ToolError, match="more than 5 times"):
        await tools("look", id="loop")
    assert not elsewhere.seen


async def test_an_error_that_echoes_the_credentials_loses_them(shop):
    async def echo(request):
        token = request.headers["Authorization"].split()[1]
        text = json.dumps([token, request.raw_path, request.query["key"]]).replace("/", "\\/")
        return web.Response(status=400, text=text)

    _, tools = await shop(echo)
    with pytest.raises(ToolError) as raised:
        await tools("look", id="7")
    assert str(raised.value).endswith('["[secret]", "/v1/orders/7?key=[secret]", "[secret]"]')


async def test_an_error_gives_its_reason_but_not_the_record_beside_it(shop):
    _, tools = await shop(answer({"code": 7, "msg": "已退款", "data": {"tel": "138"}}), "success.code = 0")
    with pytest.raises(ToolError) as raised:
        await tools("change", id="7")
    assert str(raised.value) == 'api.shop refused: {"code": 7, "msg": "已退款"}'


async def test_a_long_number_keeps_its_digits(shop):
    _, tools = await shop(answer({"id": 2027010212345678901234}))
    assert await tools("look", id="7") == {"id": 2027010212345678901234}


async def test_check_sends_only_a_head_request(shop, sources):
    backend, _ = await shop(answer(status=404))
    assert await sources.check() == {"api.shop": None}
    assert [request.method for request in backend.seen] == ["HEAD"]


def calendar(url, secret="calendar-secret"):
    return f"""
    [api.calendar]
    url = "{url}"
    oauth2 = {{ token_url = "{url}/token", client_id = "errand", client_secret = "{secret}" }}
    tools.add = {{ request = "POST /events", parameters.start = "When." }}
    """


async def test_one_oauth2_token_serves_until_it_is_revoked_or_expires(calendar_api, load):
    tools = await load(calendar(calendar_api.url))
    await asyncio.gather(*(tools("add", start="now") for _ in range(3)))
    assert len(calendar_api.tokens) == 1
    calendar_api.tokens.clear()
    calendar_api.lifetime = -1
    await tools("add", start="after revocation")
    await tools("add", start="after expiry")
    assert (len(calendar_api.tokens), len(calendar_api.records)) == (2, 5)


async def test_a_wrong_client_secret_is_named_but_not_shown(calendar_api, load, sources):
    tools = await load(calendar(calendar_api.url, secret="mistyped"))
    with pytest.raises(ToolError, match="client_secret") as raised:
        await tools("add", start="now")
    assert "mistyped" not in str(raised.value)
    assert await sources.check() == {"api.calendar": str(raised.value)}


@pytest.mark.parametrize(
    ("tool", "complaint"),
    [
        ('request = "GET https://other.example/x"', "write `request` like"),
        ('request = "GET /x/{id}"', "id is used but not declared"),
        ('request = "GET /x/{id}", parameters.id.optional = true', "can't be optional"),
        ('request = "GET /x", parameters.asker = "Who."', "fills in asker itself"),
        ('request = "GET /x", parameters.id.typ = "integer"', "id.typ is not a JSON Schema keyword"),
        ('request = "GET /x", parameters.id.type = "int"', "parameters.id.type"),
        ('request = "GET /x", parameters.id.required = false', "optional = true"),
        ('request = "GET /x", result = "data.["', "`result` is not a JMESPath"),
        ('request = "POST /x", body = [1], parameters.id = "An id."', "id would not be sent"),
        ('operation = "getX"', "needs `openapi`"),
    ],
)
async def test_a_mistake_names_its_place_and_the_fix(load, tool, complaint):
    with pytest.raises(LoadError, match=r"^\[api\.shop\.tools\.bad\]") as raised:
        await load(f'[api.shop]\nurl = "http://127.0.0.1:1"\ntools.bad = {{ {tool} }}')
    assert complaint in str(raised.value)
