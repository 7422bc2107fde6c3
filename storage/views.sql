-- What the admin's desk adds to the schema. docs/storage.md describes each view.

CREATE INDEX audit_by_time ON audit (at);

-- The turns that retention has yet to erase: every one from the highest id on, and those held back below it.
CREATE TABLE retention (turn_id INTEGER PRIMARY KEY);
INSERT INTO retention VALUES (0);

CREATE VIEW ledger AS
SELECT c.id AS call_id, datetime(c.created_at, 'unixepoch') AS asked_at, c.tool, c.arguments, c.facts, c.asker,
    (SELECT group_concat(name || ' (' || user || ')', ', ') FROM decisions
     WHERE call_id = c.id AND action = 'approve' AND revision = c.revision) AS approvers,
    c.rules,
    (SELECT group_concat(user || ': ' || detail, '; ') FROM decisions
     WHERE call_id = c.id AND action = 'edit') AS edits,
    c.state, c.result, datetime(c.settled_at, 'unixepoch') AS settled_at, h.channel, c.turn_id
FROM calls c JOIN threads h ON h.id = c.thread_id
WHERE NOT c.read_only;

CREATE VIEW conversation AS
SELECT h.channel, h.ts AS thread_ts, m.seq, m.turn_id, m.role, m.speaker, m.text, m.calls
FROM messages m JOIN threads h ON h.id = m.thread_id;

CREATE VIEW tool_days AS
SELECT date(created_at, 'unixepoch') AS day, tool, count(*) AS calls,
    sum(state IN ('failed', 'unknown', 'refused')) AS errors, sum(state = 'denied') AS denials,
    round(avg(milliseconds), 1) AS mean_milliseconds
FROM calls GROUP BY day, tool;

CREATE VIEW model_days AS
SELECT date(started_at, 'unixepoch') AS day, model, count(*) AS requests, count(trouble) AS failures,
    sum(input_tokens) AS input_tokens, sum(cached_tokens) AS cached_tokens,
    sum(output_tokens) AS output_tokens, sum(cost) AS cost
FROM requests GROUP BY day, model;
