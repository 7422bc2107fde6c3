"""A database with a long past and a fixed last week, made in SQL so that a million calls take seconds."""

import asyncio
import sqlite3
import time
from contextlib import closing
from pathlib import Path

from storage import Store

DAY = 86400
TURNS_IN_THREAD = 5
RECENT_CALLS = 5000

# Each turn: a question, a step with two calls, their results and an answer. One call in ten is an
# approved write, one in fifty fails, and every tenth thread ran on a candidate.
FILL = """
INSERT INTO definitions VALUES ('system', 'You are Errand.'),
    ('frame', '{"system":"system","tools":[],"force":null,"dialect":"{}","input_limit":null}');
INSERT INTO threads (id, channel, ts, owner, variant)
    SELECT thread, 'C0FILL' || (thread % 5), printf('%.6f', at), asker, variant FROM plan WHERE seq = 1;
INSERT INTO turns SELECT id, thread, asker, 'message', 'done', variant, seq, 2, 0, at, at + 3 FROM plan;
INSERT INTO inbox SELECT 'C0FILL' || (thread % 5), printf('%.6f', at), '', thread, 'ask', asker, NULL, id
    FROM plan;
INSERT INTO messages (thread_id, seq, turn_id, role, text, calls, call_id, speaker, ts, tokens)
    SELECT thread, seq + n, id,
        CASE n WHEN 0 THEN 'user' WHEN 1 THEN 'assistant' WHEN 4 THEN 'assistant' ELSE 'tool' END,
        CASE n WHEN 0 THEN printf('[Person %d <@%s>, Mon 2027-01-04 09:00 UTC]%s订单 O%d 怎么还没发货？',
                                  thread % 50, asker, char(10), id)
               WHEN 1 THEN '' WHEN 4 THEN printf('Order O%d leaves the warehouse tomorrow.', id)
               ELSE printf('{"order_id":"O%d","status":"packed"}', id) END,
        iif(n = 1, json_array(
            json_object('id', printf('a%08d', id), 'name', 'get_order', 'arguments', arguments),
            json_object('id', printf('b%08d', id), 'name', second, 'arguments', arguments)), NULL),
        CASE n WHEN 2 THEN printf('a%08d', id) WHEN 3 THEN printf('b%08d', id) END,
        iif(n = 0, asker, NULL), iif(n = 0, printf('%.6f', at), NULL), 30
    FROM plan CROSS JOIN (SELECT value AS n FROM json_each('[0, 1, 2, 3, 4]'));
INSERT INTO requests
    SELECT NULL, id, 'step', 'frame', NULL, seq + 3 * n, NULL, 'filler', at + 2 * n, 800, 1500, 60, 1000,
        0.001, iif(n, NULL, json_array(arguments)), NULL, NULL
    FROM plan CROSS JOIN (SELECT value AS n FROM json_each('[0, 1]'));
INSERT INTO calls (id, thread_id, turn_id, step, asker, tool, title, read_only, arguments, schema_hash,
                   like_key, state, told, revision, failures_seen, result, milliseconds, created_at,
                   settled_at)
    SELECT printf('%s%08d', letter, id), thread, id, seq + 1, asker, tool, tool, NOT writes, arguments,
        'hash', iif(writes, hex(id), NULL), state, state, writes, 0,
        printf('{"order_id":"O%d","status":"packed"}', id), 20 + id % 200, at + 1, at + 1.5
    FROM (SELECT plan.*, value AS letter, iif(value = 'a', 'get_order', second) AS tool,
              value = 'b' AND second = 'urge_order' AS writes,
              iif(value = 'a' AND plan.id % 25 = 1, 'failed', 'done') AS state
          FROM plan CROSS JOIN json_each('["a", "b"]'));
INSERT INTO decisions
    SELECT NULL, id, 1, 'approve', 'U0BOSS', 'The Boss', 'default', '', '', created_at + 0.2
    FROM calls WHERE NOT read_only;
INSERT INTO feedback SELECT id, asker, id % 3 > 0, at + 9 FROM plan WHERE id % 7 = 0;
INSERT INTO audit SELECT NULL, at, 'U0ADMIN', 'read logs', 'status:failed' FROM plan WHERE id % 100 = 0;
"""


def fill(path: Path, calls: int, recent: int = RECENT_CALLS) -> None:
    """Make a database of `calls` calls: `recent` of them in the last six days, the rest 8 to 373 days ago."""
    asyncio.run(_create(path))
    turns, old = calls // 2, (calls - recent) // 2
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA synchronous = OFF")
        db.execute("PRAGMA cache_size = -200000")
        db.execute(
            f"""CREATE TEMP TABLE plan AS
                WITH RECURSIVE n (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i + 1 < :turns)
                SELECT i + 1 AS id, i / :run + 1 AS thread, i % :run * 5 + 1 AS seq,
                    'U0FILL' || ((i / :run + 1) % 50) AS asker,
                    iif(i / :run % 10, '', 'candidate') AS variant,
                    iif(i % 5, 'lookup_' || (i % 19), 'urge_order') AS second,
                    printf('{{"order_id":"O%d"}}', i + 1) AS arguments,
                    :now - {DAY} * iif(i < :old, 8 + 365.0 * (:old - i) / :old,
                                       6.0 * (:turns - i) / (:turns - :old)) AS at
                FROM n""",
            {"turns": turns, "old": old, "run": TURNS_IN_THREAD, "now": time.time()},
        )
        db.commit()
        db.executescript(FILL)


async def _create(path: Path) -> None:
    async with Store(path):
        pass
