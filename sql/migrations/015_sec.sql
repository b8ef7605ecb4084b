ALTER TABLE feeds ADD COLUMN cik BIGINT; -- The company that the SEC last answered for under this symbol.
ALTER TABLE feeds ADD COLUMN cik_from DATE; -- The first day whose reports are that company's, if the symbol was another's before.
ALTER TABLE feeds ADD COLUMN whole_until TIMESTAMPTZ; -- Up to when all of its reports are stored; NULL if some were left for a later run.
