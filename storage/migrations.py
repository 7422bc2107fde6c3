"""The schema's history. A released migration never changes; add another below it."""

from importlib.resources import files

from sqlite_utils import Database, Migrations

migrations = Migrations("errand")


@migrations()
def m001_schema(db: Database) -> None:
    db.executescript(files("storage").joinpath("schema.sql").read_text(encoding="utf-8"))
    db.executescript(files("storage").joinpath("views.sql").read_text(encoding="utf-8"))
