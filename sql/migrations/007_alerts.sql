CREATE TABLE alerts ( -- One row per change that a run found under the [alerts] settings. `regimes alerts` says whether it has been sent.
    run_id INTEGER NOT NULL, -- The run that found it.
    date DATE NOT NULL, -- The date of that run.
    since DATE NOT NULL, -- The published date that it was compared with.
    kind VARCHAR NOT NULL, -- What changed [market_regime | market_exposure | confirmed_regime | risk_jump | enters | leaves].
    screen VARCHAR, -- The screen that the ticker entered or left.
    ticker VARCHAR, -- Symbol; NULL for the market.
    old_value VARCHAR, -- The label or the figure before, as text. For risk_jump, the volatility forecast 5 bars earlier.
    new_value VARCHAR -- The label or the figure after, as text.
);
