import datetime as dt

import numpy as np
import polars as pl
import pytest
from pydantic import ValidationError

from regimes.core.evidence.conclusions import conclude, with_conclusions
from regimes.core.evidence.measures import TALLY, effective_blocks, excess_with_error, measure
from regimes.core.evidence.settings import ScorecardSettings
from regimes.core.evidence.walks import choose_models, matched_walk

SETTINGS = ScorecardSettings(resamples=300)
DATES = 2500


def days(count):
    return pl.date_range(dt.date(2000, 1, 1), dt.date(2000, 1, 1) + dt.timedelta(days=count - 1), eager=True)


def overlapping(random, window=21):
    return np.convolve(random.standard_normal(DATES + window - 1), np.ones(window), "valid") / np.sqrt(window)


def tally(random, labels=1, effect=0.0, tickers=1):
    """Lasting states and overlapping outcomes of deviation 1, for tickers that move as one."""
    outcomes, frames = {name: overlapping(random) for name in ("return", "volatility")}, []
    for number in range(labels):
        is_on = overlapping(random, 40) > 0.3
        sums = {name: tickers * (values + effect * is_on * (name == "return")) for name, values in outcomes.items()}
        frames.append(
            pl.DataFrame(
                {
                    "label": f"label_{number}",
                    "state": np.where(is_on, "on", "off"),
                    "date": days(DATES),
                    "left_out": 0,
                    **dict.fromkeys(("days", "elapsed", "followed"), tickers),
                    **dict.fromkeys(("runs", "changes"), tickers * np.diff(is_on, prepend=False)),
                    **{f"{name}_sum": values for name, values in sums.items()},
                    **{f"{name}_above": values - values.mean() for name, values in sums.items()},
                }
            )
        )
    return pl.concat(frames).select(TALLY.names()).cast(TALLY)


def scores(real, walks=None):
    return with_conclusions(
        measure(real, SETTINGS), measure(TALLY.to_frame() if walks is None else walks, SETTINGS), SETTINGS
    )


def test_the_error_of_independent_days_is_the_textbook_one():
    random = np.random.RandomState(0)
    counts = np.eye(2)[(random.uniform(size=20_000) < 0.2).astype(int)]
    values = random.standard_normal((20_000, 1))
    excess, error = excess_with_error(counts * values, counts, block=20, resamples=1000, seed=0)
    assert excess[1] == pytest.approx(values[counts[:, 1] == 1].mean() - values.mean())
    assert error[1] == pytest.approx(np.sqrt(1 / 4000 - 1 / 20_000), rel=0.1)


def test_the_error_matches_the_spread_of_repeated_experiments_with_overlapping_windows():
    rows = pl.concat([measure(tally(np.random.RandomState(seed)), SETTINGS) for seed in range(100)]).filter(state="on")
    assert rows["return_error"].mean() == pytest.approx(rows["return_excess"].std(), rel=0.2)


def test_tickers_that_move_as_one_are_no_more_evidence_than_one():
    one, many = (scores(tally(np.random.RandomState(1), tickers=count)) for count in (1, 1000))
    assert many["return_high"].to_list() == pytest.approx(one["return_high"].to_list())


def test_noise_seldom_gives_any_finding_among_many_comparisons():
    cards = [scores(tally(np.random.RandomState(seed), labels=12)) for seed in range(30)]
    # At 5% a scorecard, over 4 in 30 has a chance of 1.6%. Uncorrected, about 21 would have a finding.
    assert all(conclude(card, 21).judged for card in cards)
    assert sum(bool(conclude(card, 21).effects) for card in cards) <= 4


def test_a_planted_effect_is_found_unless_random_walks_show_it_too():
    real = tally(np.random.RandomState(2), effect=1.0)
    found = scores(real, tally(np.random.RandomState(3)))
    assert found.select("state", "return_evidence", "volatility_evidence").rows() == [
        ("off", "lower", "no evidence"),
        ("on", "higher", "no evidence"),
    ]
    said = conclude(found, 21).sentences()[0]
    on = found.row(1, named=True)
    assert on["return_low"] < 1 - on["share"] < on["return_high"]
    assert "higher than usual after label_0 (on); lower than usual after label_0 (off)" in said
    artefact = scores(real, tally(np.random.RandomState(3), effect=1.0))
    assert set(artefact["return_evidence"]) == {"no evidence"}


def test_one_episode_is_too_few_however_many_tickers_share_it():
    is_crash = pl.int_range(pl.len()).is_between(500, 600)
    crash = tally(np.random.RandomState(4), tickers=1000).with_columns(
        state=pl.when(is_crash).then(pl.lit("on")).otherwise(pl.lit("off")),
        return_above=pl.col("return_above") - 1e5 * is_crash,
    )
    card = scores(crash)
    assert card.select("return_evidence", "return_low").rows() == [("too few", None)] * 2
    assert "too little history" in conclude(card, 21).sentences()[0]


def test_effective_blocks_count_equally_filled_ones():
    counts = np.array([[5, 1], [5, 1], [0, 1], [0, 1], [5, 1], [5, 1]], dtype=float)
    assert effective_blocks(counts, 2).tolist() == [2, 2]


def test_a_large_universe_is_sampled_evenly_across_its_volatilities():
    tickers = pl.DataFrame({"ticker": [f"T{n}" for n in range(100)], "deviation": range(100, 0, -1), "bars": 1000})
    assert choose_models(tickers, 4000) == ["T87", "T62", "T37", "T12"]
    assert choose_models(tickers.head(2), 5000) == ["T1", "T1", "T0", "T0"]


def test_a_walk_has_its_models_dates_and_volatility():
    walk = matched_walk("W", days(10_000), 0.02, np.random.RandomState(0))
    assert walk["date"].to_list() == days(10_000).to_list()
    assert walk["close"].log().diff().std() == pytest.approx(0.02, rel=0.03)


@pytest.mark.parametrize("given", [{"horizon": 10}, {"confidence": 1}, {"resamples": 5}, {"seed": -1}])
def test_nonsense_settings_are_refused(given):
    with pytest.raises(ValidationError):
        ScorecardSettings(**given)
