CREATE OR REPLACE VIEW data_dictionary AS -- One row per column of every table and view, with its meaning and unit. Answers come first, and bookkeeping last.
-- table_name: Name of the table or view.
-- kind: What that is [table | view].
-- table_comment: What one row of it is.
-- position: Place of the column, counting from 1.
-- column_name: Name of the column.
-- data_type: Its DuckDB type.
-- comment: Its meaning, with its unit or allowed values.
-- unit: The unit of a number, such as fraction or percent; NULL if only the comment gives one.
-- allowed_values: Every value that a label can take; NULL for any other column.
WITH objects AS (
    SELECT database_name, schema_name, table_name, 'table' AS kind, comment FROM duckdb_tables()
    UNION ALL
    SELECT database_name, schema_name, view_name, 'view', comment FROM duckdb_views() WHERE NOT internal
)
SELECT
    table_name, kind, objects.comment AS table_comment, column_index AS position, column_name, data_type,
    described.comment, unit, allowed_values
FROM objects JOIN duckdb_columns() AS described USING (database_name, schema_name, table_name)
LEFT JOIN column_declarations USING (table_name, column_name)
-- The file may be attached to another database, under any name.
WHERE database_name = (
    SELECT arg_max(database_name, CAST(database_name = current_database() AS INTEGER))
    FROM duckdb_tables()
    WHERE table_name = 'column_declarations'
)
ORDER BY list_position([
    'latest_scan', 'regime_snapshots', 'macro_snapshots', 'macro_inputs', 'macro_votes', 'wild_cards', 'similar_days',
    'regime_changes',
    'breadth_daily', 'breadth_by_sector', 'strength_ranks', 'regime_spells', 'regime_transitions', 'forward_returns',
    'panel', 'group_rotation', 'ticker_groups', 'alerts',
    'portfolio_snapshots', 'portfolio_totals',
    'ticker_coverage', 'prices', 'tickers', 'universe_membership', 'macro_observations', 'headlines', 'events', 'earnings_dates', 'daily_rates', 'exchange_rates',
    'trading_days', 'sec_companies', 'data_dictionary', 'label_revisions', 'runs', 'odd_bars', 'quarantine', 'quality_warnings', 'quality_results'
], table_name) NULLS LAST, table_name, column_index;
