ALTER TABLE tickers ADD COLUMN own_groups JSON; -- The universe file's other columns, such as an industry. ticker_groups has them as rows.
