CREATE TABLE runs ( -- One row per run, up to the one that published this file.
    run_id INTEGER NOT NULL, -- Number of the run, counting from 1.
    status VARCHAR NOT NULL, -- How it ended [published | partial | blocked | failed | interrupted | undone]. A partial run published, but a fetch failed.
    as_of DATE, -- The last day that the run took in.
    started_at TIMESTAMPTZ NOT NULL, -- When it started.
    finished_at TIMESTAMPTZ, -- When it ended, or began to publish.
    message VARCHAR, -- Why it did not publish.
    is_simulated BOOLEAN NOT NULL, -- Whether the market is the demo's.
    active_tickers INTEGER, -- Number of tickers in the universe that the gate counted.
    current_tickers INTEGER, -- Number of those that had their last closed bar.
    rows_read BIGINT NOT NULL, -- Number of input rows: the sum of the next four columns.
    rows_stored BIGINT NOT NULL, -- Number of input rows that were new or different.
    rows_repeated BIGINT NOT NULL, -- Number of input rows already known, blank observations included.
    rows_deferred BIGINT NOT NULL, -- Number of input rows later than as_of, left for a later run.
    rows_quarantined BIGINT NOT NULL, -- Number of input rows rejected.
    counts JSON NOT NULL, -- The same numbers for each kind of input, with those of snapshots and requests.
    timings JSON NOT NULL, -- Seconds spent in each stage.
    failures JSON NOT NULL, -- What could not be fetched or was refused, with the reason.
    notes VARCHAR[] NOT NULL, -- Restatements, repairs and rebuilds.
    settings JSON NOT NULL -- The settings behind the labels.
);

CREATE TABLE label_revisions ( -- One row per published label that a later run changed.
    run_id INTEGER NOT NULL, -- The run that changed it.
    table_name VARCHAR NOT NULL, -- The label's table [regime_snapshots | macro_snapshots].
    ticker VARCHAR, -- Symbol; NULL for a macro label.
    date DATE NOT NULL, -- Date of the row.
    label VARCHAR NOT NULL, -- Name of the column.
    old_value VARCHAR, -- The label before.
    new_value VARCHAR, -- The label after; NULL also when the row is gone.
    cause VARCHAR NOT NULL -- What brought it about [late_data | restatement | settings].
);

CREATE TABLE quarantine ( -- One row per rejected input row. A row that comes again is listed once.
    run_id INTEGER NOT NULL, -- The run that first rejected it.
    dataset VARCHAR NOT NULL, -- The kind of input [prices | macro | news | events].
    ticker VARCHAR, -- Symbol, or series id.
    date DATE, -- Date of the row, if it had one.
    reason VARCHAR NOT NULL, -- Name of the first check that it failed.
    raw_values JSON NOT NULL, -- The values as they came, as text.
    source VARCHAR NOT NULL, -- The provider, or the name of the file.
    line BIGINT -- Line or row number in that file.
);

CREATE TABLE quality_warnings ( -- One row per stored bar and check that found it odd.
    run_id INTEGER NOT NULL, -- The run that first warned.
    ticker VARCHAR NOT NULL, -- Symbol.
    date DATE NOT NULL, -- Date of the bar.
    check_name VARCHAR NOT NULL -- Name of the check.
);

CREATE TABLE quality_results ( -- One row per run and check, summed over the run's batches.
    run_id INTEGER NOT NULL, -- The run.
    dataset VARCHAR NOT NULL, -- The kind of input [prices | macro | news | events].
    check_name VARCHAR NOT NULL, -- Name of the check.
    severity VARCHAR NOT NULL, -- What a failure does [quarantine | event | warning]. The first rejects the row, and the second only its event.
    success BOOLEAN NOT NULL, -- Whether every row passed.
    checked_rows BIGINT NOT NULL, -- Number of rows checked.
    failed_rows BIGINT NOT NULL -- Number of rows that failed.
);

CREATE TABLE feeds ( -- One row per symbol or series that a provider has been asked for.
    provider VARCHAR NOT NULL, -- Name of the provider.
    name VARCHAR NOT NULL, -- Symbol, or series id.
    asked_for DATE, -- Date of the last run that asked.
    delivered_for DATE, -- Date of the last run that got an answer.
    delivered_at TIMESTAMPTZ, -- When that answer came.
    history_from DATE, -- How far back its prices have been asked for.
    has_vintages BOOLEAN NOT NULL, -- Whether the series' vintages have been fetched in full.
    unknown_nights INTEGER NOT NULL, -- Number of nights in a row on which the provider knew no such name.
    error VARCHAR -- Why the last request failed.
);

CREATE TABLE warehouse_state ( -- One row per fact that the pipeline keeps from run to run.
    key VARCHAR NOT NULL, -- Name of the fact.
    value VARCHAR NOT NULL -- Its value, as text.
);

CREATE TABLE pending_recompute ( -- Work that a run has yet to do. Empty in a published file.
    ticker VARCHAR, -- Symbol; NULL for the whole universe.
    since DATE NOT NULL, -- First date whose snapshots must be computed.
    cause VARCHAR NOT NULL -- What brought it about [late_data | restatement | settings].
);
