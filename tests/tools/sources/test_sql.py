import pytest

from tests.tools.sources.backends import free_port
from tools.definition import ToolError, Unconfirmed
from tools.options import LoadError

SCHEMA = """
CREATE TABLE orders (id INTEGER PRIMARY KEY, who VARCHAR(40), amount DECIMAL(8, 2), day DATE);
INSERT INTO orders VALUES (1, '李娜', 19.90, '2027-01-02'), (2, 'Bo', 5, NULL), (3, 'Bo', 7, NULL)
"""
TOOLS = """
[sql.shop.tools.find]
statement = "SELECT * FROM orders WHERE who = :who"
parameters.who = "The customer."
single = true
[sql.shop.tools.several]
statement = "SELECT id FROM orders WHERE id IN :ids AND who = COALESCE(:who, who) AND who LIKE '%' ORDER BY 1"
parameters.ids = { type = "array" }
parameters.who = { optional = true }
max_rows = 2
[sql.shop.tools.take]
statement = [
    "INSERT INTO orders (id, who) VALUES (:id, :call_id)",
    "UPDATE orders SET who = :asker WHERE who = :who",
]
parameters = { id = { type = "integer" }, who = "The customer." }
"""


@pytest.fixture
def shop(load):
    async def start(database, more=""):
        database.run(SCHEMA)
        return await load(f'[sql.shop]\nurl = "{database.url}"\n{more}\n{TOOLS}')

    return start


async def test_a_select_reads_plain_data_up_to_its_cap(shop, database, sources):
    tools = await shop(database)
    assert (tools["find"].read_only, tools["take"].read_only) == (True, False)
    assert await tools("find", who="李娜") == {"id": 1, "who": "李娜", "amount": 19.9, "day": "2027-01-02"}
    assert await tools("several", ids=[1, 2, 3]) == {"rows": [{"id": 1}, {"id": 2}], "truncated": True}
    assert await tools("several", ids=[1, 2, 3], who="Bo") == {"rows": [{"id": 2}, {"id": 3}]}
    assert await tools("several", ids=[]) == {"rows": []}
    with pytest.raises(ToolError, match="More than one"):
        await tools("find", who="Bo")
    with pytest.raises(ToolError, match="Nothing matches"):
        await tools("find", who="x\\' OR '1'='1")
    assert await sources.check() == {"sql.shop": None}


async def test_a_write_commits_only_if_each_statement_touches_one_row(shop, database):
    tools = await shop(database)
    before = database.run("SELECT * FROM orders")
    for id, who, complaint in [(4, "Bo", "too many"), (4, "Nobody", "0 rows"), (1, "李娜", "refused")]:
        with pytest.raises(ToolError, match=complaint):
            await tools("take", id=id, who=who)
    assert database.run("SELECT * FROM orders") == before
    await tools("find", who="李娜")
    assert await tools("take", id=4, who="李娜") == {"rows_changed": 2}
    assert database.run("SELECT who FROM orders WHERE id IN (1, 4) ORDER BY id") == [("U0ASKER",), ("call7",)]


async def test_a_write_may_allow_a_range_of_rows_and_return_them(shop, database):
    more = (
        """tools.purge = { statement = "DELETE FROM orders WHERE id > 1 RETURNING id", changes = [0, 2] }"""
    )
    tools = await shop(database, more)
    assert await tools("purge") == {"rows_changed": 2, "rows": [{"id": 2}, {"id": 3}]}
    assert await tools("purge") == {"rows_changed": 0}


async def test_the_database_stops_a_read_only_tool_from_writing(shop, database):
    hidden = "DELETE FROM orders RETURNING id"
    if database.url.startswith("postgres"):
        function = f"CREATE FUNCTION wipe() RETURNS integer AS '{hidden}' LANGUAGE sql"
        database.run(f"SET check_function_bodies = off; {function}")
        hidden = "SELECT wipe()"
    tools = await shop(database, f'tools.sly = {{ statement = "{hidden}", read_only = true }}')
    with pytest.raises(ToolError, match=r"(?i)read.?only"):
        await tools("sly")
    assert len(database.run("SELECT * FROM orders")) == 3


async def test_the_database_gives_up_on_a_slow_statement(shop, database):
    joins = ", ".join(f"orders t{n}" for n in range(25))
    slow = f"SELECT SUM({' + '.join(f't{n}.amount' for n in range(25))}) FROM {joins}"
    tools = await shop(database, f'tools.slow = {{ statement = "{slow}", timeout = 0.2 }}')
    with pytest.raises(ToolError, match=r"interrupted|timeout"):
        await tools("slow")
    assert await tools("take", id=4, who="李娜") == {"rows_changed": 2}


async def test_a_write_survives_postgres_closing_idle_connections(shop, postgres):
    tools = await shop(postgres)
    await tools("find", who="李娜")
    others = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
    assert (True,) in postgres.run(f"SELECT pg_terminate_backend(pid, 30000) {others}")
    assert await tools("take", id=4, who="李娜") == {"rows_changed": 2}


async def test_a_write_survives_mariadb_closing_idle_connections(shop, mariadb):
    tools = await shop(mariadb, 'tools.who_am_i = { statement = "SELECT CONNECTION_ID() id", single = true }')
    mariadb.run(f"KILL {(await tools('who_am_i'))['id']}")
    assert await tools("take", id=4, who="李娜") == {"rows_changed": 2}


async def test_a_table_that_cannot_roll_back_is_not_called_unchanged(shop, mariadb):
    tools = await shop(mariadb)
    mariadb.run("ALTER TABLE orders ENGINE = MyISAM")
    with pytest.raises(Unconfirmed, match="stays changed"):
        await tools("take", id=4, who="Bo")


async def test_a_connection_lost_during_the_commit_leaves_the_outcome_unknown(shop, postgres):
    tools = await shop(postgres)
    body = r"E'BEGIN PERFORM pg_terminate_backend(pg_backend_pid())\x3b RETURN NULL\x3b END'"
    postgres.run(f"""
        CREATE FUNCTION die() RETURNS trigger AS {body} LANGUAGE plpgsql;
        CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT ON orders INITIALLY DEFERRED
        FOR EACH ROW EXECUTE FUNCTION die()
    """)
    with pytest.raises(Unconfirmed, match="did not confirm the commit"):
        await tools("take", id=4, who="李娜")


async def test_a_refused_commit_in_sqlite_leaves_no_transaction_open(shop, sqlite):
    sqlite.run("CREATE TABLE notes (id INTEGER REFERENCES orders DEFERRABLE INITIALLY DEFERRED)")
    note = 'tools.note.statement = "WITH n AS (SELECT :id) INSERT INTO notes SELECT * FROM n"'
    tools = await shop(sqlite, f'{note}\ntools.note.parameters.id.type = "integer"')
    with pytest.raises(ToolError, match="FOREIGN KEY"):
        await tools("note", id=99)
    assert await tools("note", id=1) == {"rows_changed": 1}
    assert sqlite.run("SELECT * FROM notes") == [(1,)]


async def test_no_digit_and_no_column_is_lost_silently(shop, postgres):
    tools = await shop(
        postgres,
        """
        tools.exact.statement = "SELECT 12345678901234567890.12 AS total"
        tools.twins.statement = "SELECT 1 AS id, 2 AS id"
        """,
    )
    assert await tools("exact") == {"rows": [{"total": "12345678901234567890.12"}]}
    with pytest.raises(ToolError, match="share a name"):
        await tools("twins")


@pytest.mark.parametrize("scheme", ["postgres", "mysql"])
async def test_a_server_that_is_down_is_reported_without_its_password(load, sources, scheme):
    tools = await load(f'[sql.shop]\nurl = "{scheme}://me:hunter2@127.0.0.1:{free_port()}/x"\n{TOOLS}')
    with pytest.raises(ToolError, match="can't be reached") as raised:
        await tools("take", id=1, who="Bo")
    assert "hunter2" not in str(raised.value)
    assert sources.problems() == await sources.check() == {"sql.shop": str(raised.value)}


async def test_a_sqlite_file_is_found_beside_the_configuration_and_never_created(
    load, sources, sqlite, tmp_path
):
    await load('sql.shop.url = "sqlite:///business.db"')
    assert "can't be reached" in (await sources.check())["sql.shop"]
    assert not list(tmp_path.iterdir())
    sqlite.run(SCHEMA)
    assert await sources.check() == {"sql.shop": None}


@pytest.mark.parametrize(
    ("url", "tool", "complaint"),
    [
        ("oracle://me:hunter2@db/x", 'statement = "SELECT 1"', "write `url` as"),
        ("mysql://me:x@hunter2@127.0.0.1/x", 'statement = "SELECT 1"', "%40"),
        ("sqlite:///x.db", 'statement = "SELECT :id"', "id is used but not declared"),
        ("sqlite:///x.db", 'statement = "DELETE FROM t", parameters.id = "An id."', "no statement uses :id"),
        ("sqlite:///x.db", 'statement = "/* all */ TRUNCATE t"', "TRUNCATE may not roll back"),
        ("sqlite:///x.db", 'statement = ["SELECT 1", "SELECT 2"]', "one statement"),
    ],
)
async def test_a_mistake_is_explained(load, url, tool, complaint):
    with pytest.raises(LoadError, match=complaint) as raised:
        await load(f'[sql.shop]\nurl = "{url}"\ntools.bad = {{ {tool} }}')
    assert "hunter2" not in str(raised.value)
