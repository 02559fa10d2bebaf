-- A chain belongs to the role that began it. Copies of one clone have the same origin.
CREATE TABLE clones (
    repository text NOT NULL,
    clone text COLLATE "C" NOT NULL CHECK (clone ~ '^[a-hjkmnp-tv-z0-9]{12}$'),
    origin text NOT NULL,
    identity text,
    owner name NOT NULL DEFAULT session_user,
    added_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    PRIMARY KEY (clone, repository)
);

CREATE TABLE pieces (
    repository text NOT NULL,
    clone text COLLATE "C" NOT NULL,
    number bigint NOT NULL CHECK (number > 0),
    digest text NOT NULL,
    bytes bytea NOT NULL CHECK (length(bytes) <= 128 * 1024 * 1024),
    PRIMARY KEY (clone, repository, number)
);
-- They are compressed already.
ALTER TABLE pieces ALTER bytes SET STORAGE EXTERNAL;

-- Every table that is made from the chains begins like this one. A key names a row, or in
-- `figures` a session's rows.
CREATE TEMPORARY TABLE derived (
    repository text NOT NULL,
    clone text COLLATE "C" NOT NULL,
    key text COLLATE "C" NOT NULL
) ON COMMIT DROP;

CREATE TABLE sessions (
    LIKE derived, id text, kind text, via text, state text, verdict text, turns bigint,
    deliveries bigint, events bigint, actor text, identity text, worktree text,
    started_at timestamptz, last_at timestamptz, first_seq bigint, last_seq bigint, name text,
    request text, question text
);
CREATE TABLE deliveries (
    LIKE derived, seq bigint, session text, at timestamptz, verdict text, call_site text,
    audience text, files bigint, blockers bigint, stale_secrets bigint, advisories bigint,
    suppressed bigint, dropped bigint, checks text, repeated boolean, worktree text, head text,
    base text, duration_ms bigint
);
CREATE TABLE freshness (
    LIKE derived, id text, freshness text, fate text, tier text, path text, line bigint,
    kind text, rule text, sources jsonb, worktree text, message text
);
CREATE TABLE notices (
    LIKE derived, seq bigint, session text, at timestamptz, total bigint, by_source jsonb,
    notice text
);
CREATE TABLE marks (
    LIKE derived, id text, disposition text, proposal boolean, shared boolean, kind text,
    rule text, test text, path text, reason text, actor text, identity text, at timestamptz,
    until text, seq bigint
);
CREATE TABLE approvals (
    LIKE derived, id text, session text, at timestamptz, verdict text, resolution text,
    artifact jsonb, decisions jsonb, answerable_by jsonb, seq bigint, summary text
);
CREATE TABLE envelopes (
    LIKE derived, seq bigint, session text, at timestamptz, closure text, document jsonb
);
CREATE TABLE usage (
    LIKE derived, day date, agent text, model text, calls bigint, input_tokens numeric,
    cached_input_tokens numeric, cache_write_tokens numeric, output_tokens numeric,
    cost_usd double precision
);
CREATE TABLE lanes (
    LIKE derived, id text, plan text, state text, reason text, session text, branch text,
    worktree text, commit text, checks text, merged boolean, approval text, tokens bigint,
    cost_usd double precision, agent text, owns jsonb, after jsonb, brief text, evidence jsonb,
    plan_session text, place bigint
);
CREATE TABLE plans (
    LIKE derived, id text, revision bigint, base text, merged boolean, approval text,
    session text, candidate jsonb, seq bigint
);
CREATE TABLE turns (
    LIKE derived, session text, turn bigint, agent text, model text, request text, verdict text,
    passed jsonb, edits bigint, taken_back boolean, worktree text, at timestamptz, seq bigint
);
-- A row that names a check or a rule repeats what another has counted, for that one alone.
CREATE TABLE figures (
    LIKE derived, seq bigint NOT NULL, place integer NOT NULL, at timestamptz NOT NULL,
    agent text, model text, "check" text, rule text, uncosted boolean NOT NULL,
    sent_back_for jsonb, turns smallint, input_tokens bigint, cached_input_tokens bigint,
    cache_write_tokens bigint, output_tokens bigint, sent_back smallint, gated_turns smallint,
    first_try_passes smallint, false_claims smallint, overrides smallint, check_runs integer,
    check_failures integer, gate_ms bigint, cost_microusd bigint
);

-- Each clone that is a copy, with each one before it.
CREATE VIEW copies AS
SELECT later.repository, later.clone, earlier.clone AS earlier
FROM clones later JOIN clones earlier USING (repository, origin)
WHERE earlier.added_at < later.added_at;

-- The figures, without those that a copy has from a clone before it. Few clones are copies, so
-- only their rows are looked up.
CREATE VIEW counted AS
SELECT * FROM figures
WHERE NOT EXISTS (SELECT FROM copies WHERE (repository, clone) = (figures.repository, figures.clone))
UNION ALL
SELECT figures.* FROM (SELECT DISTINCT repository, clone FROM copies) copy
JOIN figures USING (repository, clone)
WHERE NOT EXISTS (
    SELECT FROM copies JOIN figures same ON same.clone = copies.earlier
    WHERE (copies.repository, copies.clone) = (figures.repository, figures.clone)
        AND (same.repository, same.key, same.seq, same.place, same.at)
            = (figures.repository, figures.key, figures.seq, figures.place, figures.at)
);

-- Keeps other writers of this chain out until the transaction ends.
CREATE PROCEDURE hold_chain(of_repository text, of_clone text, length bigint)
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(hashtext(of_repository), hashtext(of_clone));
    IF length <> coalesce((
        SELECT max(number) FROM lanelog.pieces WHERE (repository, clone) = (of_repository, of_clone)
    ), 0) THEN
        RAISE 'the chain of clone % has changed meanwhile', of_clone;
    END IF;
END $$;

-- Row security would forbid COPY, so each statement is checked as a whole.
CREATE FUNCTION require_own_rows() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF EXISTS (
        SELECT FROM (SELECT DISTINCT repository, clone FROM changed) touched
        LEFT JOIN lanelog.clones USING (repository, clone)
        WHERE owner IS DISTINCT FROM session_user
    ) AND NOT pg_has_role(session_user, (SELECT relowner FROM pg_class WHERE oid = TG_RELID), 'MEMBER')
    THEN
        RAISE insufficient_privilege USING MESSAGE = 'those rows belong to another role''s clone';
    END IF;
    RETURN NULL;
END $$;

-- Whoever may connect may read all, and add their own. Nobody may update, or remove a piece.
GRANT USAGE ON SCHEMA lanelog TO PUBLIC;
GRANT SELECT ON ALL TABLES IN SCHEMA lanelog TO PUBLIC;
GRANT INSERT (repository, clone, origin, identity) ON clones TO PUBLIC;

DO $$
DECLARE
    name text;
BEGIN
    FOREACH name IN ARRAY ARRAY[
        'pieces', 'sessions', 'deliveries', 'freshness', 'notices', 'marks', 'approvals',
        'envelopes', 'usage', 'lanes', 'plans', 'turns', 'figures'
    ] LOOP
        EXECUTE format('GRANT INSERT ON %I TO PUBLIC', name);
        EXECUTE format('CREATE TRIGGER adds_own AFTER INSERT ON %I REFERENCING NEW TABLE AS changed
            EXECUTE FUNCTION require_own_rows()', name);
        CONTINUE WHEN name = 'pieces';
        EXECUTE format('GRANT DELETE ON %I TO PUBLIC', name);
        EXECUTE format('CREATE TRIGGER removes_own AFTER DELETE ON %I REFERENCING OLD TABLE AS changed
            EXECUTE FUNCTION require_own_rows()', name);
        EXECUTE format('CREATE INDEX ON %I (clone, key)', name);
    END LOOP;
END $$;
