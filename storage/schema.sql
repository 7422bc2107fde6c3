-- Times are seconds since 1970, UTC. docs/storage.md describes each table.

CREATE TABLE threads (
    id INTEGER PRIMARY KEY,
    channel TEXT NOT NULL,
    ts TEXT NOT NULL,
    owner TEXT NOT NULL,
    variant TEXT NOT NULL,
    crowded INTEGER NOT NULL DEFAULT 0,
    strikes INTEGER NOT NULL DEFAULT 0,
    token_scale REAL NOT NULL DEFAULT 1,
    UNIQUE (channel, ts)
);

CREATE TABLE inbox (
    channel TEXT NOT NULL,
    ts TEXT NOT NULL,
    version TEXT NOT NULL,
    thread_id INTEGER NOT NULL REFERENCES threads,
    kind TEXT NOT NULL,
    user TEXT NOT NULL,
    event TEXT,
    turn_id INTEGER REFERENCES turns,
    UNIQUE (channel, ts, version)
);
CREATE INDEX inbox_unheard ON inbox (thread_id) WHERE event IS NOT NULL;

CREATE TABLE turns (
    id INTEGER PRIMARY KEY,
    thread_id INTEGER NOT NULL REFERENCES threads,
    asker TEXT NOT NULL,
    cause TEXT NOT NULL,
    state TEXT NOT NULL,
    variant TEXT NOT NULL DEFAULT '',
    first_seq INTEGER NOT NULL,
    steps INTEGER NOT NULL DEFAULT 0,
    stopping INTEGER NOT NULL DEFAULT 0,
    started_at REAL NOT NULL,
    ended_at REAL
);
CREATE INDEX turns_open ON turns (thread_id) WHERE ended_at IS NULL;
CREATE INDEX turns_by_time ON turns (started_at);

CREATE TABLE messages (
    thread_id INTEGER NOT NULL REFERENCES threads,
    seq INTEGER NOT NULL,
    turn_id INTEGER NOT NULL REFERENCES turns,
    role TEXT NOT NULL,
    text TEXT NOT NULL,
    uncut_text TEXT,
    calls TEXT,
    call_id TEXT,
    extras TEXT,
    images TEXT,
    speaker TEXT,
    ts TEXT,
    tokens INTEGER NOT NULL,
    UNIQUE (thread_id, seq)
);

CREATE TABLE summaries (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    thread_id INTEGER NOT NULL REFERENCES threads,
    covers INTEGER NOT NULL,
    text TEXT NOT NULL
);
CREATE INDEX summaries_by_thread ON summaries (thread_id, covers);

CREATE TABLE definitions (hash TEXT PRIMARY KEY, body TEXT NOT NULL);

CREATE TABLE requests (
    id INTEGER PRIMARY KEY,
    turn_id INTEGER NOT NULL REFERENCES turns,
    purpose TEXT NOT NULL,
    frame TEXT NOT NULL REFERENCES definitions,
    summary_id INTEGER REFERENCES summaries,
    last_seq INTEGER NOT NULL,
    call_id TEXT,
    model TEXT NOT NULL,
    started_at REAL NOT NULL,
    milliseconds REAL NOT NULL,
    input_tokens INTEGER NOT NULL,
    output_tokens INTEGER NOT NULL,
    cached_tokens INTEGER NOT NULL,
    cost REAL NOT NULL,
    raw_calls TEXT,
    trouble TEXT,
    error TEXT
);
CREATE INDEX requests_by_turn ON requests (turn_id);

CREATE TABLE calls (
    id TEXT NOT NULL UNIQUE,
    thread_id INTEGER NOT NULL REFERENCES threads,
    turn_id INTEGER NOT NULL REFERENCES turns,
    step INTEGER,
    parent_id TEXT REFERENCES calls (id),
    asker TEXT NOT NULL,
    tool TEXT NOT NULL,
    title TEXT NOT NULL,
    read_only INTEGER NOT NULL,
    arguments TEXT NOT NULL,
    schema_hash TEXT NOT NULL,
    like_key TEXT,
    state TEXT NOT NULL,
    told TEXT,
    revision INTEGER NOT NULL,
    facts TEXT,
    rules TEXT,
    failures_seen INTEGER NOT NULL,
    reason TEXT,
    result TEXT NOT NULL,
    milliseconds REAL,
    created_at REAL NOT NULL,
    settled_at REAL,
    remind_at REAL,
    expires_at REAL
);
CREATE INDEX calls_by_turn ON calls (turn_id);
CREATE INDEX calls_untold ON calls (thread_id) WHERE told IS NOT state;
CREATE INDEX calls_written ON calls (thread_id) WHERE NOT read_only;
CREATE INDEX calls_alike ON calls (like_key, state, settled_at) WHERE like_key IS NOT NULL;
CREATE INDEX calls_due ON calls (coalesce(remind_at, expires_at)) WHERE state = 'waiting';
CREATE INDEX calls_unknown ON calls (created_at) WHERE state = 'unknown';

CREATE TABLE decisions (
    id INTEGER PRIMARY KEY,
    call_id TEXT NOT NULL REFERENCES calls (id),
    revision INTEGER NOT NULL,
    action TEXT NOT NULL,
    user TEXT NOT NULL,
    name TEXT NOT NULL,
    rule TEXT NOT NULL,
    via TEXT NOT NULL,
    detail TEXT NOT NULL,
    at REAL NOT NULL
);
CREATE INDEX decisions_by_call ON decisions (call_id);

CREATE TABLE outbox (
    id INTEGER PRIMARY KEY,
    kind TEXT NOT NULL,
    channel TEXT NOT NULL,
    thread_ts TEXT,
    text TEXT NOT NULL,
    language TEXT NOT NULL,
    mentions TEXT NOT NULL,
    turn_id INTEGER REFERENCES turns,
    call_id TEXT REFERENCES calls (id),
    state TEXT NOT NULL,
    ts TEXT,
    parts_sent INTEGER NOT NULL,
    version INTEGER NOT NULL,
    created_at REAL NOT NULL,
    sent_at REAL,
    error TEXT
);
CREATE INDEX outbox_unsent ON outbox (turn_id) WHERE state IN ('preview', 'pending');
CREATE INDEX outbox_cards ON outbox (call_id) WHERE call_id IS NOT NULL;

CREATE TABLE usage (
    day TEXT NOT NULL,
    user TEXT NOT NULL,
    tokens INTEGER NOT NULL,
    cost REAL NOT NULL,
    PRIMARY KEY (day, user)
) WITHOUT ROWID;

CREATE TABLE feedback (
    turn_id INTEGER NOT NULL REFERENCES turns,
    user TEXT NOT NULL,
    good INTEGER NOT NULL,
    at REAL NOT NULL,
    PRIMARY KEY (turn_id, user)
) WITHOUT ROWID;

CREATE TABLE audit (
    id INTEGER PRIMARY KEY,
    at REAL NOT NULL,
    user TEXT NOT NULL,
    action TEXT NOT NULL,
    detail TEXT NOT NULL
);

CREATE TABLE switches (name TEXT PRIMARY KEY) WITHOUT ROWID;
