CREATE OR REPLACE VIEW data_dictionary AS -- One row per column of every table and view, with its meaning and unit.
-- table_name: Name of the table or view.
-- kind: table or view.
-- table_comment: What one row of it is.
-- position: Place of the column, counting from 1.
-- column_name: Name of the column.
-- data_type: Its DuckDB type.
-- comment: Its meaning and unit.
WITH objects AS (
    SELECT database_name, schema_name, table_name, 'table' AS kind, comment FROM duckdb_tables()
    UNION ALL
    SELECT database_name, schema_name, view_name, 'view', comment FROM duckdb_views() WHERE NOT internal
)
SELECT
    table_name, kind, objects.comment AS table_comment, column_index AS position, column_name, data_type,
    described.comment
FROM objects JOIN duckdb_columns() AS described USING (database_name, schema_name, table_name)
-- The file may be attached to another database, under any name.
WHERE database_name = (
    SELECT arg_max(database_name, CAST(database_name = current_database() AS INTEGER))
    FROM duckdb_tables()
    WHERE table_name = 'pending_recompute'
);
