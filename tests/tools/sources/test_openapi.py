import json

import pytest
from aiohttp import web

from tests.tools.sources.backends import BODY
from tools.definition import BadArguments
from tools.options import LoadError

SPEC = """
openapi: 3.0.3
paths:
  /shops/{shop-id}/items:
    parameters:
      - $ref: "#/components/parameters/Shop"
    get:
      operationId: listItems
      summary: List items
      parameters:
        - { name: ids, in: query, explode: false, schema: { type: array } }
        - { name: filter, in: query, style: deepObject, schema: { type: object } }
        - { name: country, in: query, schema: { enum: [NO, 12:30, 010, 2027-01-02] } }
        - { name: X-Api-Key, in: header, required: true, schema: { type: string } }
        - { name: asker, in: header, schema: { type: string } }
    post:
      operationId: addItem
      requestBody:
        content:
          application/json:
            schema:
              allOf:
                - $ref: "#/components/schemas/Item"
                - { required: [owner], properties: { owner: { type: string }, shop-id: { type: integer } } }
    put:
      requestBody: { required: true, content: { application/json: { schema: { type: array } } } }
    patch:
      operationId: tagItems
      requestBody:
        content: { application/x-www-form-urlencoded: { schema: { properties: { tag: { type: string } } } } }
  /photos:
    post: { operationId: upload, requestBody: { content: { multipart/form-data: {} } } }
    get: { operationId: remote, parameters: [{ $ref: "other.yaml#/Thing" }] }
    put: { operationId: dangling, parameters: [{ $ref: "#/components/nothing" }] }
    delete: { operationId: nameless, parameters: [{ in: query }] }
components:
  parameters:
    Shop: { name: shop-id, in: path, required: true, description: The shop., schema: { type: string } }
  schemas:
    Item:
      type: object
      required: [id, price]
      properties:
        id: { type: integer, readOnly: true }
        price: { type: number, minimum: 0, exclusiveMinimum: true, example: 3 }
        note: { type: string, nullable: true, default: none }
        parts: { type: array, items: { $ref: "#/components/schemas/Item" } }
"""


@pytest.fixture
async def backend(serve):
    async def created(request):
        return web.Response(status=204)

    return await serve({"* /{path:.*}": created})


@pytest.fixture
def api(backend, load, tmp_path):
    async def start(choice, spec=SPEC, file="spec.yaml"):
        (tmp_path / file).write_text(spec, encoding="utf-8-sig")
        head = f'[api.shop]\nurl = "{backend.url}"\nopenapi = "{file}"\nheaders.x-api-key = "k"\n'
        return await load(head + choice)

    return start


async def test_only_chosen_operations_become_tools(api, backend):
    tools = await api('operations = ["listItems"]')
    [tool] = tools.values()
    assert (tool.name, tool.description, tool.read_only) == ("listItems", "List items", True)
    assert list(tool.parameters["properties"]) == ["shop_id", "ids", "filter", "country", "header_asker"]
    assert tool.parameters["properties"]["country"] == {"enum": ["NO", "12:30", "010", "2027-01-02"]}
    await tools("listItems", shop_id="s1", ids=[1, 2], filter={"size": "L"}, header_asker="me")
    [request] = backend.seen
    assert (request.path, dict(request.query)) == ("/shops/s1/items", {"ids": "1,2", "filter[size]": "L"})
    assert (request.headers["X-Api-Key"], request.headers["asker"]) == ("k", "me")


async def test_a_body_is_flattened_and_the_operator_has_the_last_word(api, backend):
    tools = await api("""
        [api.shop.tools.add_item]
        operation = "addItem"
        description = "Adds an item."
        rename = { price = "yuan" }
        body = { owner = "{asker}" }
        parameters.yuan = "The price."
    """)
    tool = tools["add_item"]
    assert (tool.description, tool.read_only) == ("Adds an item.", False)
    assert tool.parameters["required"] == ["shop_id", "yuan"]
    properties = tool.parameters["properties"]
    assert list(properties) == ["shop_id", "yuan", "note", "parts", "body_shop_id"]
    assert properties["yuan"] == {"type": "number", "exclusiveMinimum": 0, "description": "The price."}
    assert properties["parts"]["items"]["required"] == ["price"]
    assert "$ref" not in tool.definition
    with pytest.raises(BadArguments, match="owner"):
        await tools("add_item", shop_id="s1", yuan=1, owner="U0BOSS")
    await tools("add_item", shop_id="s1", yuan=2, note=None, body_shop_id=5)
    await tools("add_item", shop_id="s1", yuan=2)
    assert [json.loads(request[BODY]) for request in backend.seen] == [
        {"price": 2, "note": None, "shop-id": 5, "owner": "U0ASKER"},
        {"price": 2, "owner": "U0ASKER"},
    ]


async def test_lists_and_forms_as_bodies(api, backend):
    tools = await api("""
        operations = ["tagItems"]
        tools.replace = { operation = "PUT /shops/{shop-id}/items", rename.shop-id = "asker" }
    """)
    await tools("replace", body=[1])
    await tools("tagItems", shop_id="s1", tag="a&b")
    assert [(request.path, request.content_type, request[BODY]) for request in backend.seen] == [
        ("/shops/U0ASKER/items", "application/json", b"[1]"),
        ("/shops/s1/items", "application/x-www-form-urlencoded", b"tag=a%26b"),
    ]


def json_spec(schemas):
    body = {"properties": {"name": {}, "tree": {"$ref": "#/components/schemas/0", "description": "Ours."}}}
    post = {"operationId": "plant", "requestBody": {"content": {"application/json": {"schema": body}}}}
    return json.dumps(
        {"openapi": "3.1.0", "paths": {"/": {"post": post}}, "components": {"schemas": schemas}}
    )


async def test_a_json_spec_of_version_3_1_is_read_again_when_it_changes(api):
    for kind in (["string", "null"], "integer"):
        tools = await api('operations = ["plant"]', json_spec({"0": {"type": kind}}), "spec.json")
        assert tools["plant"].parameters["properties"]["tree"] == {"type": kind, "description": "Ours."}


async def test_schemas_that_double_at_each_level_are_refused_until_omitted(api):
    doubling = {str(n): {"anyOf": [{"$ref": f"#/components/schemas/{n + 1}"}] * 2} for n in range(35)}
    spec = json_spec(doubling | {"35": {}})
    with pytest.raises(LoadError, match="too large for a model; `omit`"):
        await api('operations = ["plant"]', spec, "spec.json")
    tools = await api('tools.plant = { operation = "plant", omit = ["tree"] }', spec, "spec.json")
    assert list(tools["plant"].parameters["properties"]) == ["name"]


@pytest.mark.parametrize(
    ("choice", "spec", "complaint"),
    [
        ('operations = ["listItem"]', SPEC, "did you mean listItems"),
        ('operations = ["upload"]', SPEC, "multipart/form-data"),
        ('operations = ["remote"]', SPEC, "bundle the spec"),
        ('operations = ["dangling"]', SPEC, "points to nothing"),
        ('operations = ["nameless"]', SPEC, "not valid OpenAPI"),
        ('tools.add = { operation = "addItem", omit = ["price"] }', SPEC, "requires price"),
        ('tools.add = { operation = "addItem", omit = ["prise"] }', SPEC, "no field prise"),
        ("", SPEC, "choose OpenAPI `operations`"),
        ("", "swagger: '2.0'", "convert a Swagger 2 file"),
        ("", "a: [", "not valid JSON or YAML"),
        ("", "openapi: 3.0.0\npaths: [1]", "`paths`"),
    ],
    ids=lambda value: value[:30],
)
async def test_what_cannot_be_loaded_is_explained(api, choice, spec, complaint):
    with pytest.raises(LoadError, match=complaint):
        await api(choice, spec)
