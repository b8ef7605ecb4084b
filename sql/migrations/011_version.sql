ALTER TABLE runs ADD COLUMN IF NOT EXISTS version VARCHAR; -- The version of regimes that made the run. NULL before 0.3.0.
