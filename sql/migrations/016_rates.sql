CREATE TABLE exchange_rates ( -- One row per pair of currencies and day, as the source gave it.
    date DATE NOT NULL, -- Day of the rate. It counts as known from 16:00 Central European time.
    base VARCHAR NOT NULL, -- The currency of which one is priced: EUR in the ECB's rates.
    currency VARCHAR NOT NULL, -- The currency that it is priced in.
    rate DOUBLE NOT NULL, -- Units of currency for one of base.
    source VARCHAR NOT NULL -- The provider, or the name of the file.
);

ALTER TABLE tickers ADD COLUMN IF NOT EXISTS currency VARCHAR; -- Currency of the prices, if a file or the provider stated it. GBp is pence.
ALTER TABLE tickers ADD COLUMN quoted_in VARCHAR; -- What the prices are taken to be in: a currency, or its hundredths as GBp, ZAc, ILA or USX.
ALTER TABLE tickers ADD COLUMN is_currency_assumed BOOLEAN; -- Whether quoted_in is only what is usual on the ticker's exchange, or else the home's currency.
ALTER TABLE quarantine ADD COLUMN IF NOT EXISTS dataset VARCHAR; -- The kind of input [prices | macro | news | events | earnings | rates].
ALTER TABLE quality_results ADD COLUMN IF NOT EXISTS dataset VARCHAR; -- The kind of input [prices | macro | news | events | earnings | rates].
ALTER TABLE alerts ADD COLUMN IF NOT EXISTS doubt VARCHAR; -- Why the ticker's figures, or for the market those of the benchmark or QQQ, may be wrong [as doubt]. NULL if they are not in doubt.
ALTER TABLE alerts ADD COLUMN IF NOT EXISTS warning VARCHAR; -- What to know about the screen's condition, why a stop is not watched, or whose prices put the market in doubt.
