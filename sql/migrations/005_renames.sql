CREATE TABLE renamed_rows ( -- One row per input row of the symbols that a rename joins, as it stood under its own symbol, so that the rename can be taken back.
    ticker VARCHAR NOT NULL, -- The symbol that they are joined under.
    own_symbol VARCHAR NOT NULL, -- The symbol that the row came under.
    table_name VARCHAR NOT NULL, -- The row's table.
    raw_values JSON NOT NULL -- The row.
);
