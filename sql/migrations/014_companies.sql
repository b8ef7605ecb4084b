ALTER TABLE tickers ADD COLUMN IF NOT EXISTS sector VARCHAR; -- Sector, as of today: from the universe, the S&P list or the SIC code.
ALTER TABLE tickers ADD COLUMN cik BIGINT; -- The SEC's number for the company that held the symbol on last_date.
ALTER TABLE tickers ADD COLUMN industry VARCHAR; -- Industry, from the universe or else from the company's SIC code. Only a stock has the latter.
ALTER TABLE tickers ADD COLUMN kind VARCHAR; -- What sort of security it is [stock | fund | shell | preferred | warrant | right | unit | other]. From the universe, or else the SEC's records; other is mostly notes. NULL if neither knows it.
ALTER TABLE tickers ADD COLUMN name_source VARCHAR; -- Where the name is from [universe | provider | list | sec]. list is the S&P 500 or the starter list.
ALTER TABLE tickers ADD COLUMN sector_source VARCHAR; -- Where the sector is from [universe | provider | list | sec].

CREATE TABLE sec_companies ( -- One row per symbol and company that the SEC has paired in an answer to this home. The shipped list is not copied here.
    ticker VARCHAR NOT NULL, -- Symbol, spelt as in tickers.
    cik BIGINT NOT NULL, -- The SEC's number for the company.
    name VARCHAR, -- The company's name.
    sic INTEGER, -- Its Standard Industrial Classification code.
    listed_on DATE NOT NULL, -- The last day on which the SEC gave it this symbol.
    not_before DATE, -- Prices that end before this day may be an earlier holder's of the symbol.
    kind VARCHAR -- What the symbol tells of the security, beside the company's other symbols [stock | preferred | warrant | right | unit | other].
);
