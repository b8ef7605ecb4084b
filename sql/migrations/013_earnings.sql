CREATE TABLE earnings_dates ( -- One row per report of earnings that came, and per announcement of a coming one.
    ticker VARCHAR NOT NULL, -- Symbol, as in tickers.
    date DATE NOT NULL, -- Day of the report, in the exchange's own time zone.
    reported_at TIMESTAMPTZ, -- When it came out; NULL on an announcement, and for a date alone, which that day's snapshot knows.
    is_after_close BOOLEAN, -- Whether it comes after that day's close, and so moves the next bar; NULL if the source does not say.
    announced_on DATE, -- On an announcement, the first day whose snapshot knows of it; NULL on a report that came.
    source VARCHAR NOT NULL -- The provider, or the name of the file.
);

ALTER TABLE quarantine ADD COLUMN IF NOT EXISTS dataset VARCHAR; -- The kind of input [prices | macro | news | events | earnings].
ALTER TABLE quality_results ADD COLUMN IF NOT EXISTS dataset VARCHAR; -- The kind of input [prices | macro | news | events | earnings].
