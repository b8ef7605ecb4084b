ALTER TABLE feeds ADD COLUMN dataset VARCHAR; -- What the provider was asked for: prices or macro.
UPDATE feeds SET dataset = CASE WHEN name IN (SELECT ticker FROM tickers) THEN 'prices' ELSE 'macro' END;
