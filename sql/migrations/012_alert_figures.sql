ALTER TABLE alerts ADD COLUMN IF NOT EXISTS figures JSON; -- The figures behind it, by their names in a scan. For a stop, the low or high that reached it and the holding's gain.
ALTER TABLE alerts ADD COLUMN IF NOT EXISTS warning VARCHAR; -- What to know about the screen's condition, or why a stop is not watched.
-- These are there already, and only get a new comment.
ALTER TABLE alerts ADD COLUMN IF NOT EXISTS kind VARCHAR; -- What changed [stop | stop_unwatched | move | doubt | earnings | market_regime | market_exposure | confirmed_regime | risk_jump | leaves_in_doubt | enters | leaves].
ALTER TABLE alerts ADD COLUMN IF NOT EXISTS new_value VARCHAR; -- The label or the figure after, as text. For a move, the bar's return as a fraction. For a stop, its price. For earnings, the day of the report.
ALTER TABLE alerts ADD COLUMN IF NOT EXISTS price_date DATE; -- Date of the ticker's bar that it tells of.
