ALTER TABLE runs ADD COLUMN IF NOT EXISTS version VARCHAR; -- The version of regimes that made the run. NULL before 0.3.0.
UPDATE warehouse_state SET key = 'blueprint' WHERE key = 'layout';
UPDATE warehouse_state SET key = 'provider_inventory' WHERE key = 'landmarks';
