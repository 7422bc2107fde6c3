"""Real servers on loopback, as fixtures: import the ones that a test module or conftest needs."""

import asyncio
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from base64 import b64encode
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import pytest
import sqlalchemy
from aiohttp import web
from aiohttp.test_utils import TestServer

EXAMPLES = Path(__file__).parents[3] / "docs" / "examples"
BODY = web.RequestKey("body", bytes)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.01)


@dataclass
class Backend:
    url: str = ""
    seen: list = field(default_factory=list)
    """Every request, with its bytes under BODY."""
    records: list = field(default_factory=list)


@pytest.fixture
async def serve():
    """`await serve({"GET /path": handler})` starts an HTTP server."""
    servers = []

    async def start(routes, backend=None):
        backend = backend or Backend()

        @web.middleware
        async def record(request, handler):
            request[BODY] = await request.read()
            backend.seen.append(request)
            return await handler(request)

        app = web.Application(middlewares=[record])
        for line, handler in routes.items():
            app.router.add_route(*line.split(), handler)
        servers.append(server := TestServer(app, host="127.0.0.1"))
        await server.start_server()
        backend.url = f"http://127.0.0.1:{server.port}"
        return backend

    yield start
    for server in servers:
        await server.close()


@pytest.fixture
async def orders_api(serve):
    """Takes the token "orders-token". `records` holds the refunds."""
    backend = Backend()
    orders = {"SO-1001": {"custName": "Li Na", "custTel": "13800138000", "amt": 2400, "refundedAmt": 0}}

    async def handle(request):
        if request.headers.get("Authorization") != "Bearer orders-token":
            raise web.HTTPUnauthorized
        if not (order := orders.get(request.match_info["id"])):
            return web.json_response({"code": 40401, "msg": "no such order"})
        if request.method == "GET":
            return web.json_response({"code": 0, "data": order | {"status": "delivered"}})
        refund = await request.json()
        if refund["refundAmt"] > order["amt"] - order["refundedAmt"]:
            return web.json_response({"code": 40001, "msg": "more than was paid"})
        order["refundedAmt"] += refund["refundAmt"]
        backend.records.append(refund)
        return web.json_response({"code": 0, "data": {"refund_id": f"RF-{len(backend.records)}"}})

    return await serve({"GET /orders/{id}": handle, "POST /orders/{id}/refunds": handle}, backend)


@dataclass
class Calendar(Backend):
    tokens: list = field(default_factory=list)
    lifetime: int = 3600


@pytest.fixture
async def calendar_api(serve):
    """Gives tokens at /token to errand:calendar-secret. `records` holds the events."""
    backend = Calendar()

    async def token(request):
        known = (
            request.headers.get("Authorization") == f"Basic {b64encode(b'errand:calendar-secret').decode()}"
        )
        if not known or (await request.post())["grant_type"] != "client_credentials":
            return web.json_response({"error": "invalid_client"}, status=401)
        backend.tokens.append(uuid.uuid4().hex)
        return web.json_response({"access_token": backend.tokens[-1], "expires_in": backend.lifetime})

    async def events(request):
        if request.headers.get("Authorization", "").removeprefix("Bearer ") not in backend.tokens:
            raise web.HTTPUnauthorized
        if request.method == "GET":
            return web.json_response(
                [e for e in backend.records if e["start"].startswith(request.query["day"])]
            )
        backend.records.append(await request.json() | {"id": len(backend.records) + 1})
        return web.json_response(backend.records[-1], status=201)

    return await serve({"POST /token": token, "* /events": events}, backend)


@pytest.fixture
async def open_meteo(serve):
    """Knows Shanghai, where it always rains, until the end of 2027."""

    async def search(request):
        name = {"en": "Shanghai", "zh": "上海"}[request.query["language"]]
        place = {"name": name, "admin1": name, "country": "China", "latitude": 31.22, "longitude": 121.46}
        if request.query["name"] == "北京":  # A village of that name, as Open-Meteo has been seen to answer.
            return web.json_response({"results": [place | {"name": "北京", "admin1": "重庆市"}]})
        place["population"] = 24_874_500
        found = request.query["name"] == name and request.query.get("countryCode", "CN") == "CN"
        return web.json_response({"generationtime_ms": 0.4} | ({"results": [place]} if found else {}))

    async def forecast(request):
        day = request.query.get("start_date", "2027-01-02")
        if day > "2028":
            reason = "Parameter 'start_date' is out of allowed range"
            return web.json_response({"error": True, "reason": reason}, status=400)
        known = {
            "weather_code": 63,
            "temperature_2m_min": 6.5,
            "temperature_2m_max": 11.2,
            "precipitation_probability_max": 90,
            "precipitation_sum": 14.0,
            "wind_speed_10m_max": 18.4,
        }
        daily = {name: [known[name]] for name in request.query["daily"].split(",")}
        return web.json_response({"daily": {"time": [day], **daily}})

    return await serve({"GET /v1/search": search, "GET /v1/forecast": forecast})


@dataclass
class Repository:
    path: Path

    def git(self, *arguments):
        return subprocess.check_output(["git", "-C", self.path, *arguments], text=True).strip()


@pytest.fixture
def repository(tmp_path):
    """One commit, and a staged file."""
    repository = Repository(tmp_path / "repository")
    repository.path.mkdir()
    repository.git("init", "--quiet")
    repository.git("config", "user.name", "Errand")
    repository.git("config", "user.email", "errand@example.com")
    repository.git("commit", "--quiet", "--allow-empty", "--no-gpg-sign", "-m", "Start")
    (repository.path / "notes.md").write_text("Ship on Friday.\n")
    repository.git("add", "notes.md")
    return repository


@dataclass
class Database:
    url: str

    def run(self, script):
        """Runs statements beside Errand, and gives the last one's rows."""
        url = self.url.replace("mysql:", "mysql+pymysql:")
        engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool, isolation_level="AUTOCOMMIT")
        with engine.connect() as connection:
            for statement in filter(str.strip, script.split(";")):
                result = connection.execute(sqlalchemy.text(statement))
            return [tuple(row) for row in result] if result.returns_rows else None


def _program(name, *folders):
    found = shutil.which(name, path=os.pathsep.join([*os.get_exec_path(), *map(str, folders)]))
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return found


@contextmanager
def _database_server(prepare, start, url, stop):
    """Neither server runs as root, and pytest's own folders are closed to other users."""
    with tempfile.TemporaryDirectory(prefix="errand-db-") as folder:
        options = {"cwd": folder, "stdout": subprocess.DEVNULL}
        if os.geteuid() == 0:
            shutil.chown(folder, "nobody")
            options["user"] = "nobody"
        subprocess.run([part.format(folder) for part in prepare], check=True, **options)
        with subprocess.Popen([part.format(folder) for part in start], **options) as process:
            try:
                deadline = time.monotonic() + 120
                while not _answers(Database(url)):
                    assert process.poll() is None and time.monotonic() < deadline, f"{start[0]} did not start"
                    time.sleep(0.05)
                yield Database(url)
            finally:
                process.send_signal(stop)


def _answers(database):
    try:
        return database.run("SELECT 1")
    except sqlalchemy.exc.OperationalError:
        return False


@pytest.fixture(scope="session")
def postgres_server():
    folders, port = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True), free_port()
    prepare = [
        _program("initdb", *folders),
        "-D{}/data",
        "-Uerrand",
        "-Atrust",
        "-EUTF8",
        "--no-locale",
        "-N",
    ]
    start = [_program("postgres", *folders), "-D{}/data", "-k{}", "-h127.0.0.1", f"-p{port}", "-F"]
    url = f"postgresql://errand@127.0.0.1:{port}/postgres"
    with _database_server(prepare, start, url, signal.SIGQUIT) as server:
        yield server


@pytest.fixture(scope="session")
def mariadb_server():
    port = free_port()
    common = ["--no-defaults", "--datadir={}/data", "--tmpdir={}", "--innodb-log-file-size=4M"]
    prepare = [_program("mariadb-install-db"), *common, "--auth-root-authentication-method=normal"]
    start = [_program("mariadbd", "/usr/sbin"), *common, "--socket={}/socket", f"--port={port}"]
    start += ["--bind-address=127.0.0.1", "--character-set-server=utf8mb4"]
    with _database_server(prepare, start, f"mysql://root@127.0.0.1:{port}/mysql", signal.SIGKILL) as server:
        yield server


def _new_database(server):
    name = f"test_{uuid.uuid4().hex}"
    server.run(f"CREATE DATABASE {name}")
    return Database(f"{server.url.rpartition('/')[0]}/{name}")


@pytest.fixture
def postgres(postgres_server):
    return _new_database(postgres_server)


@pytest.fixture
def mariadb(mariadb_server):
    return _new_database(mariadb_server)


@pytest.fixture
def sqlite(tmp_path):
    return Database(f"sqlite:///{tmp_path}/business.db")


@pytest.fixture(params=["sqlite", "postgres", "mariadb"])
def database(request):
    """An empty database, of each kind in turn."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def example(tmp_path, sqlite, orders_api, calendar_api, open_meteo, repository):
    """`example(name)` copies one to a new folder, and gives that and the variables that connect it."""

    def prepare(name, database=sqlite):
        folder = Path(shutil.copytree(EXAMPLES / name, tmp_path / name))
        if (folder / "schema.sql").exists():
            database.run((folder / "schema.sql").read_text())
        with (folder / "errand.toml").open("a") as toml:
            toml.write(f'\n[weather]\nurl = "{open_meteo.url}"\ngeocoding_url = "{open_meteo.url}"\n')
        return folder, {
            "ORDERS_URL": orders_api.url,
            "ORDERS_TOKEN": "orders-token",
            "CALENDAR_URL": calendar_api.url,
            "CALENDAR_TOKEN_URL": f"{calendar_api.url}/token",
            "CALENDAR_CLIENT_ID": "errand",
            "CALENDAR_CLIENT_SECRET": "calendar-secret",
            "REPOSITORY": str(repository.path),
            **{f"{kind}_DATABASE_URL": database.url for kind in ("TRIPS", "SALES", "STOCK")},
        }

    return prepare


def local(key="hunter2", more=""):
    return f"""
    [mcp.local]
    command = "{sys.executable}"
    args = ["{Path(__file__).with_name("stdio_server.py")}"]
    env.KEY = "{key}"
    read_only = ["pid"]
    {more}
    """


def alive(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True
