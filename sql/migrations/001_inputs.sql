CREATE TABLE prices ( -- One row per ticker and date: valid daily bars, all of a ticker's on one price basis.
    ticker VARCHAR NOT NULL, -- Symbol, as in tickers.
    date DATE NOT NULL, -- Trading day, in the exchange's own time zone.
    open DOUBLE NOT NULL, -- The source's open, in the ticker's currency.
    high DOUBLE NOT NULL, -- The source's high, in the ticker's currency.
    low DOUBLE NOT NULL, -- The source's low, in the ticker's currency.
    close DOUBLE NOT NULL, -- The source's close, in the ticker's currency.
    adj_close DOUBLE NOT NULL, -- Close adjusted for splits and dividends, in the ticker's currency. Labels use it.
    volume DOUBLE, -- The source's volume, in shares.
    adj_volume DOUBLE, -- Volume adjusted for splits, in shares.
    dividend DOUBLE, -- Cash per share going ex on this day, in the ticker's currency. 0 is none; NULL is unknown.
    split DOUBLE, -- New shares per old share from this day. 0 is none; NULL is unknown.
    source_adj_close DOUBLE, -- A file's own adjusted close, in the ticker's currency.
    basis VARCHAR NOT NULL, -- What the source did to its prices [as_given | split_adjusted | unadjusted].
    repair VARCHAR, -- Why the jump into this bar was taken out of adj_close [split | unit]. NULL if it was not.
    source VARCHAR NOT NULL -- The provider, or the name of the file.
);

CREATE TABLE tickers ( -- One row per symbol that has bars or is in the universe.
    ticker VARCHAR NOT NULL, -- Symbol, spelt as AAPL, BRK-B, VOD.L or ^VIX, whatever the source.
    name VARCHAR, -- Name of the company or fund.
    sector VARCHAR, -- Sector, as the universe gives it.
    exchange VARCHAR, -- Trading calendar, by ISO 10383 code; 24/5 for currencies, 24/7 for crypto; NULL if unknown.
    is_exchange_declared BOOLEAN NOT NULL, -- Whether a universe file or the provider named the exchange.
    currency VARCHAR, -- Currency of the prices. GBp is pence.
    first_date DATE, -- Date of the oldest stored bar.
    last_date DATE, -- Date of the newest stored bar.
    bars INTEGER NOT NULL -- Number of stored bars.
);

CREATE TABLE universe_membership ( -- One row per ticker and stay in the universe.
    ticker VARCHAR NOT NULL, -- Symbol, as in tickers.
    start_date DATE, -- First day in the universe; NULL for as far back as there are bars.
    end_date DATE -- Last day in the universe; NULL while it is still there.
);

CREATE TABLE macro_observations ( -- One row per series, observation and vintage.
    series_id VARCHAR NOT NULL, -- Id of the series.
    observation_date DATE NOT NULL, -- The day measured, or the first day of the month measured.
    vintage_date DATE NOT NULL, -- The day on which this value came out.
    value DOUBLE NOT NULL, -- The value, in the series' own unit.
    released_at TIMESTAMPTZ, -- When it became public. NULL without a release rule, which keeps it out of as-of views.
    is_estimated BOOLEAN NOT NULL, -- Whether released_at is an estimate.
    dated_by VARCHAR NOT NULL, -- Where released_at comes from [vintage | schedule | next_release | first_seen].
    first_seen_at TIMESTAMPTZ -- When a run first saw the value, if that is what dates it.
);

CREATE TABLE headlines ( -- One row per headline, time and ticker.
    published_at TIMESTAMPTZ NOT NULL, -- When it came out. A date alone is the end of that day in New York.
    ticker VARCHAR, -- The symbol that it was listed under; NULL for market-wide news.
    headline VARCHAR NOT NULL, -- The text, as it came.
    publisher VARCHAR, -- Who published it.
    url VARCHAR, -- Its address.
    story VARCHAR NOT NULL, -- Text key that is equal for repeats of one story.
    score DOUBLE NOT NULL, -- How good the news is [-1 to 1].
    phrases VARCHAR[] NOT NULL, -- The phrases behind the score.
    themes VARCHAR[] NOT NULL, -- The themes that it touches.
    scorer_version VARCHAR NOT NULL, -- Version of the phrase list and rules.
    source VARCHAR NOT NULL -- The provider, or the name of the file.
);

CREATE TABLE events ( -- One row per event in the user's files.
    date DATE NOT NULL, -- Day of the event.
    kind VARCHAR, -- The user's own category.
    description VARCHAR, -- The user's own text.
    announced_at TIMESTAMPTZ -- When it became known; NULL if it always was.
);

CREATE TABLE trading_days ( -- One row per exchange and trading day, for the markets behind the macro snapshot.
    exchange VARCHAR NOT NULL, -- Trading calendar, by ISO 10383 code; 24/5 for currencies.
    date DATE NOT NULL, -- Trading day, in the exchange's own time zone. Up to a year ahead is listed.
    opens_at TIMESTAMPTZ NOT NULL, -- When the session opens.
    closes_at TIMESTAMPTZ NOT NULL -- When the session closes.
);
