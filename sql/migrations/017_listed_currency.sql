ALTER TABLE tickers ADD COLUMN IF NOT EXISTS currency VARCHAR; -- Currency of the prices, if their file or the provider stated it. GBp is pence.
ALTER TABLE tickers ADD COLUMN currency_source VARCHAR; -- Who stated currency [prices | provider].
ALTER TABLE tickers ADD COLUMN listed_currency VARCHAR; -- The universe file's currency, as it is written there.
