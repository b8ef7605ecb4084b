import json
import shutil

import duckdb
import polars as pl
import pytest
from pytest import approx

from regimes.core.errors import BadInputError
from regimes.core.findings import Kind
from regimes.tasks.queries.backtest.question import backtest
from regimes.tasks.queries.formulas.reading import read_condition
from regimes.tasks.queries.formulas.safety import require_safe
from regimes.tasks.queries.published import read_published
from regimes.tasks.queries.scan.day_scan import day_scan
from regimes.tasks.queries.scan.search import matches_on, scan_universe
from regimes.tasks.queries.scan.selection import Selection
from regimes.tasks.queries.study.question import study
from support.backtests import cautions
from support.bars import PRICES, market, on, scaled, sessions, where
from support.homes import configure, regimes, run

DAYS = sessions(400)
TICKER, DATE = pl.col("ticker"), pl.col("date")


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    """As-traded prices. JUMPED halves for no listed reason, and TIED repeats its high after a small dividend."""
    bars = market("FLAT", "JUMPED", "SPARSE", "SPLIT", "STALE", "TIED", "CLOSES", bars=400).with_columns(split=0.0)
    bars = where(bars, TICKER == "CLOSES", open=pl.col("close"))
    bars = scaled(bars, 2, TICKER.is_in(["JUMPED"]) & (DATE < DAYS[100]), volume=0.5)
    bars = where(
        scaled(bars, 4, (TICKER == "SPLIT") & (DATE < DAYS[-2]), volume=0.25),
        on("SPLIT", DAYS[-2]),
        split=4.0,
        volume=0.0,
    )
    bars = where(bars, on("FLAT", DAYS[-1]), **dict.fromkeys(PRICES, pl.col("close")))
    bars = where(bars, (TICKER == "TIED") & (DATE >= DAYS[-2]), high=bars.filter(ticker="TIED")["high"][-2:].max())
    bars = bars.remove(((TICKER == "SPARSE") & DATE.is_between(DAYS[340], DAYS[390])) | on("STALE", DAYS[-1]))
    noise = pl.when(on("TIED", DAYS[-1])).then(1 + 3e-7).otherwise(1)
    bars = bars.with_columns(
        adj_close=pl.col("close") * noise / pl.when(TICKER == "SPLIT", DATE < DAYS[-2]).then(4).otherwise(1)
    )
    home = tmp_path_factory.mktemp("odd") / "home"
    run(home, bars)
    with read_published(home) as published:
        published.bars = bars
        yield published


def found(published, text, **more):
    return set(scan_universe(published, where=text, **more).rows["ticker"])


def figure(published, ticker, text):
    return scan_universe(published, tickers=ticker, columns=text).rows.item()


def test_earlier_prices_and_volumes_are_in_the_days_own_shares(odd):
    bars = odd.bars.filter(ticker="SPLIT")
    assert figure(odd, "SPLIT", "ago(close, 2)") == approx(bars["close"][-3] / 4)
    assert figure(odd, "SPLIT", "ago(volume, 2)") == approx(bars["volume"][-3] * 4)
    on_no_volume = scan_universe(odd, tickers="SPLIT", columns="volume, ago(volume, 1)", date=DAYS[-2]).rows
    assert on_no_volume.row(0) == approx((0, bars["volume"][-3] * 4))
    before = scan_universe(odd, tickers="SPLIT", columns="ago(close, 1), ago(volume, 1)", date=DAYS[-3]).rows
    assert before.row(0) == approx((bars["close"][-4], bars["volume"][-4]))


def test_a_window_counts_real_bars_from_the_first_and_is_null_until_full(odd):
    closes = odd.bars.filter(ticker="SPARSE")["close"]
    assert figure(odd, "SPARSE", "sma(close, 20)") == approx(closes[-20:].mean())
    assert figure(odd, "SPARSE", f"sma(close, {len(closes)})") == approx(closes.mean())
    assert figure(odd, "SPARSE", f"sma(close, {len(closes) + 1})") is None
    ones = scan_universe(odd, tickers="SPARSE", columns="sma(close, 1), ema(close, 1), stdev(close, 1)").rows
    assert ones.row(0) == (approx(closes[-1]), approx(closes[-1]), None)


@pytest.mark.parametrize("text", ["high > ago(high, 1)", "high - ago(high, 1) > 0", "high / ago(high, 1) - 1 > 0"])
def test_a_vendors_rounding_makes_no_higher_high(odd, text):
    assert "TIED" in found(odd, f"NOT ({text})") & found(odd, "high = ago(high, 1)")


@pytest.mark.parametrize("text", ["(close - low) / (high - low) >= 0", "sqrt(high - low - 0.001) > 0"])
def test_what_is_no_number_passes_no_test(odd, text):
    assert found(odd, text) == {"CLOSES", "JUMPED", "SPARSE", "SPLIT", "TIED"}


def test_between_takes_in_both_ends(odd):
    assert "TIED" in found(odd, "high BETWEEN ago(high, 1) AND ago(high, 1)")
    assert found(odd, "close BETWEEN 1.01 * high AND 2 * high OR close BETWEEN 0 AND 0.99 * low") == set()


def test_a_stale_row_has_no_look_back(odd):
    assert figure(odd, "STALE", "sma(close, 5)") is None
    assert "STALE" in found(odd, "close > 0") - found(odd, "close > 0 OR sma(close, 5) > 0")


def test_a_long_look_back_owns_up_to_a_jump_over_a_year_ago(odd):
    near, far = (scan_universe(odd, where=f"highest(high, {bars}) > 0") for bars in (300, 301))
    assert "JUMPED" in set(near.rows["ticker"]) - set(far.rows["ticker"])
    assert [(each.names, each.days) for each in far.findings if each.kind is Kind.SPLITS_LEFT_OUT] == [
        (("JUMPED",), (DAYS[100],))
    ]
    shown = scan_universe(odd, tickers="JUMPED", columns="doubt, ago(close, 350)")
    assert shown.rows["doubt"].item() == "possible_split"
    traded = backtest(odd, where="highest(high, 301) > 0", start=DAYS[360], hold=1, remember=False).trades
    assert "SPLIT" in traded["ticker"] and "JUMPED" not in traded["ticker"]


def test_rank_of_is_the_percentile_that_relative_strength_is(demo):
    rank = "rank_of(round(return_3m + return_6m + return_12m, 6))"
    ours, stored = scan_universe(demo, columns=[rank, "relative_strength"]).rows
    assert ours.to_list() == stored.to_list() and stored.n_unique() > 20


def test_a_scan_shows_the_figures_that_its_condition_used(demo_home):
    flags = ["--where", "close > ago(highest(high,  50), 1) OR crosses_below(adx, sma(adx, 3))", "--format", "json"]
    (row, *_) = json.loads(regimes("scan", "--home", demo_home, *flags, "--sort", "rank_of(beta)").out)
    figures = ["ago(highest(high, 50), 1)", "adx", "sma(adx, 3)", "rank_of(beta)"]
    assert list(row)[-7:] == [*figures, "doubt", "doubt_date", "is_out_of_date"]
    chosen = regimes("scan", "--home", demo_home, "--columns", "ticker, sma(return_1d, 5), ago(low, 1) AS stop").out
    assert "stop" in chosen and "%" in chosen.splitlines()[-2]


@pytest.mark.parametrize(
    ("text", "as_sql"),
    [
        ("COLUMNS('^return_') > -0.1", "least(return_1d, return_1m, return_3m, return_6m, return_12m) > -0.1"),
        ("greatest(*COLUMNS('^return_1')) < 0.1", "return_1d < 0.1 AND return_1m < 0.1 AND return_12m < 0.1"),
        ("adx > 20 -- it's trending", "adx > 20"),
        ('pivot > 20 AND CASE WHEN "left" > 0 THEN true END', "adx > 20"),
        ("high < 25", "adx < 25"),
        ("regime.upper() <> 'VOLATILE' AND abs(close / close) > '0.5'", "regime <> 'volatile'"),
    ],
)
def test_what_the_uses_once_read_differently(demo, demo_home, tmp_path, text, as_sql):
    day = demo.db.value("SELECT date FROM macro_snapshots ORDER BY date DESC LIMIT 1 OFFSET 30")
    expected = set(demo.db.column(f"SELECT ticker FROM scan_as_of($day) WHERE NOT is_stale AND {as_sql}", day=day))
    with duckdb.connect(shutil.copy(demo_home / "regimes.duckdb", tmp_path)) as db:
        for name in ("pivot", "left", "high"):
            db.execute(f'ALTER TABLE regime_snapshots ADD "{name}" DOUBLE; UPDATE regime_snapshots SET "{name}" = adx')
    configure(
        tmp_path, f"[screens.mine]\nwhere = {json.dumps(text)}\nsort = 'pivot DESC'\ncolumns = ['ticker', 'pivot']"
    )
    with read_published(tmp_path) as published:
        traded = backtest(published, "mine", start=day, remember=False).trades.filter(signal_date=day)
        uses = (
            scan_universe(published, "mine", date=day).rows["ticker"],
            day_scan(published, day).screens["mine"].tickers,
        )
    assert [set(each) for each in (*uses, traded["ticker"])] == [expected] * 3 and len(expected) > 2


def test_a_scan_still_takes_a_subquery_and_a_window(demo):
    above = set(demo.db.column("SELECT ticker FROM latest_scan QUALIFY adx > avg(adx) OVER ()"))
    assert found(demo, "adx > (SELECT avg(adx) FROM scan)") == found(demo, "adx > avg(adx) OVER ()") == above


@pytest.mark.parametrize(
    ("text", "is_taken"),
    [
        ("close > sma(close, 200)", True),
        ("close * volume > 1e7", True),
        ("sma(close * volume, 20) BETWEEN 1e7 AND 1e9", True),
        ("close - open > 0.5 * (high - low)", True),
        ("ln(close / ago(close, 1)) > 2 * stdev(close / ago(close, 1), 20)", True),
        ("close ^ 2 > high * low AND sqrt(high * low) < close AND volume > 0", True),
        ("volume > highest(CASE WHEN close < open THEN volume ELSE 0 END, 10)", True),
        ("close / benchmark_close > sma(close / benchmark_close, 50)", True),
        ("ago(close, 1) IS NULL OR rank_of(close * volume) > 50", True),
        ("ln(close) - ago(ln(close), 5) > 2 * stdev(ln(close), 20) AND close::double > open", True),
        ("100 * log10(close) > sma(log10(close) * 100, 9) + 1 AND ln(close) + ln(volume) > 16", True),
        ("close > close.sma(5) AND (close / open).round(2) > 1", True),
        ("close > 10", False),
        ("close > 0 AND close.round(2) < 5", False),
        ("scan.close.least(1e9) < 5", False),
        ("ln(close) > 0", False),
        ("ln(close) > log10(open)", False),
        ("abs(ln(close)) > abs(ln(open))", False),
        ("ln(close) / ago(ln(close), 1) > 1", False),
        ("ln(close) * rsi > ln(open) * 50", False),
        ("2 * ln(close) - ln(open) > 3", False),
        ("ln(close) - open > 0", False),
        ("ln(close) > close", False),
        ("pow(2, close) > pow(2, open)", False),
        ("sma(volume, 50) > 1e6", False),
        ("close - open > 1", False),
        ("times(close > 10, 5) = 5", False),
        ("crosses_above(close, 100)", False),
        ("rank_of(close) > 50", False),
        ("round(close) > round(open)", False),
        ("close::INTEGER > open", False),
        ("close > volume", False),
        ("close > benchmark_close", False),
        ("benchmark_close > 400", False),
        ("CASE WHEN close > 5 THEN rsi END > 50", False),
        ("coalesce(ago(close, 1), 5) < close", False),
        ("close IN (5, 10)", False),
        ("close", False),
        ("len(list_filter([1, 2], lambda x: x < close)) > 1", False),
    ],
)
def test_a_backtest_takes_what_no_split_can_change(demo, text, is_taken):
    cause = read_condition(demo, text).hindsight
    assert cause is None if is_taken else "later split" in cause


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("close > sma_200", "no column 'sma_200'; did you mean sma(close, 200)?"),
        ("close > EMA21", "did you mean ema(close, 21)?"),
        ("volume > avg_volume_50", "did you mean sma(volume, 50)?"),
        ("close > high_52w", "did you mean highest(high, 252)?"),
        ("open > prev_close", "did you mean ago(close, 1)?"),
        ("close > 200dma", "did you mean sma(close, 200)?"),
        ("close crosses above sma(close, 50)", "is written as crosses_above("),
        ("sum(volume, 5) > 1", "5 * sma(volume, 5)"),
        (" ", "cannot be blank"),
        ("close[1] < close", "written as ago(close, 1)"),
        ("price > 5", "did you mean close?"),
        ("sma(clsoe, 5) > 5", "no column 'clsoe'; did you mean close?"),
        ("qqqq > 5", "no column 'qqqq'"),
        ("close > max(high, 50)", "did you mean highest, as in highest(high, 252)?"),
        ("close > higest(high, 50)", "did you mean highest"),
        ("rsi(14) < 30", "rsi is a column, and takes no brackets"),
        ("close > sma", "sma is a function, as in sma(close, 50)"),
        ("close > sma(200)", "sma takes two arguments, as in sma(close, 50)"),
        ("close > ago(close)", "ago takes two arguments"),
        ("close > ago(close, -1)", "a whole number from 1 to 1,000"),
        ("close > ago(close, 0)", "a whole number from 1 to 1,000"),
        ("close > sma(close, 1001)", "a whole number from 1 to 1,000"),
        ("close > sma(close, 2.5)", "a whole number from 1 to 1,000"),
        ("close > sma(close, adx)", "a whole number from 1 to 1,000"),
        ("sma(regime, 5) > 1", "sma(regime, 5): this needs a number"),
        ("times(close, 5) > 1", "it counts a condition"),
        ("ago(lead(rsi) OVER (), 1) > 1", "inside ago(), a window function can look ahead"),
        ("EXISTS (SELECT sma(close, 5) FROM prices)", "cannot be used in a subquery"),
        ("return_1d > 5% AND adx > 1", "5% is 0.05"),
        ("volume > 10M", "write a million as 1e6"),
        ("adx > 1 ORDER BY 1", "give one expression"),
        ("unnest([true, true])", "one value for each ticker"),
    ],
)
def test_a_mistake_gets_a_short_message_that_names_the_word(demo, text, message):
    with pytest.raises(BadInputError) as refusal:
        scan_universe(demo, where=text)
    assert message in str(refusal.value) and len(str(refusal.value)) < 200


def test_a_label_that_never_occurs_is_pointed_out(demo):
    said = [each.sentence() for each in scan_universe(demo, where="regime IN ('bull', 'volatile')").findings]
    assert said[-1] == "The column regime is never 'bull': try 'trending_up'."


def test_a_high_that_cannot_be_beaten_is_pointed_out(demo):
    texts = (
        "close > highest(high, 9)",
        "low < lowest(low, 9)",
        "high > highest(close, 9)",
        "close >= highest(close, 9)",
    )
    assert ["write ago(" in "".join(read_condition(demo, text).remarks) for text in texts] == [True, True, False, False]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("cpi_yoy > 0.05", "in percent, not a fraction: for 0.05 you may mean 5."),
        ("-0.005 > sma(yield_spread, 5)", "you may mean -0.5."),
        ("rsi BETWEEN 0.3 AND 0.7", "you may mean 70."),
        ("return_1m < -5", "is a fraction, so -5 is -500%: you may mean -0.05."),
        ("ticker = 'spy'", "try 'SPY'."),
        ("sector IN ('energy')", "try 'Energy'."),
        ("cpi_yoy BETWEEN 0.1 AND 3 AND yield_spread < 0 AND return_12m > 1 AND ticker > 'M' AND ticker <> 'SPY'", ""),
    ],
)
def test_a_wrong_unit_or_spelling_is_pointed_out(demo, text, said):
    remarks = "".join(read_condition(demo, text).remarks)
    assert remarks.endswith(said) and bool(remarks) == bool(said)


def test_an_alias_comes_before_a_column_of_the_market(demo):
    rsi = demo.db.frame("SELECT rsi FROM latest_scan WHERE NOT is_stale AND rsi > 0 ORDER BY 1")["rsi"].to_list()
    for sort in ("vix", "-VIX DESC"):
        rows = scan_universe(demo, where="NOT is_stale AND vix > 0 AND rsi > 0", columns="rsi AS vix", sort=sort).rows
        assert rows["vix"].to_list() == rsi


def test_a_study_names_the_matches_lost_to_the_end_of_a_history(odd):
    sql = "SELECT adj_close FROM prices WHERE ticker = 'SPARSE' AND date < $gap ORDER BY date"
    closes = odd.db.frame(sql, gap=DAYS[340])["adj_close"].tail(64)
    said = cautions(study(odd, where="ticker IN ('SPARSE', 'STALE')", end=DAYS[380], remember=False))
    assert (
        "Left out: 64 ticker-days whose" in said and f"close: SPARSE {(closes[-1] / closes - 1).mean():+.0%}." in said
    )


def test_a_few_tickers_are_ranked_against_all(demo):
    selection = Selection(demo, None, "rank() OVER (ORDER BY close / ago(close, 21) DESC) <= 3")
    best = matches_on(demo, selection, demo.date)
    other = next(ticker for ticker in found(demo, "sma(close, 22) > 0") if ticker not in best)
    assert matches_on(demo, selection, demo.date, {best[0], other}) == best[:1]


def test_a_file_with_no_opens_has_no_gaps(odd):
    assert figure(odd, "CLOSES", "open") is None
    assert "CLOSES" in found(odd, "high > 0") - found(odd, "open > ago(close, 1) OR open <= ago(close, 1)")


def test_an_ema_forgets_the_same_bars_however_many_are_read(odd):
    for back, expected in ((45, True), (55, False)):
        text = f"ema(date = '{DAYS[-1 - back]}', 5) > 0"
        assert ["TIED" in found(odd, text + more) for more in ("", " AND ago(close, 200) > 0")] == [expected] * 2


def test_the_benchmark_must_be_there(odd):
    with pytest.raises(BadInputError, match="SPY has no prices"):
        found(odd, "benchmark_close > ago(benchmark_close, 1)")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            "close > 10 AND name ILIKE '%bank%' AND date > DATE '2020-01-01' AND doubt IS NULL AND is_liquid IS TRUE",
            None,
        ),
        ("crosses_above(ema(close, 5), sma(abs(close), 9)) OR regime IN ('volatile') OR -adx::DOUBLE < 2 ^ 2", None),
        ("ticker IN (SELECT ticker FROM portfolio_snapshots)", "no subquery"),
        ("adx > avg(adx) OVER ()", "no window"),
        ("COLUMNS('.*') IS NULL", "no COLUMNS"),
        ("length(repeat(ticker, 1000000000)) > 1", "repeat is not among the functions"),
        ("current_setting('home_directory') > 'm'", "not among the functions"),
        ("ticker || ticker = 'x'", "not among the functions"),
        ("name LIKE '%a%a%a%a%b'", "3 times %"),
        ("ticker LIKE name", "a pattern in single quotes"),
        ("ticker::INTEGER[] IS NULL", "cast only to"),
        (" AND ".join(["ago(adx, 1) > 1"] * 31), "look back 30 times"),
        ("(" * 14 + "rsi" + " BETWEEN low AND high)::DOUBLE" * 14, "nested more deeply"),
        ("CASE " * 17 + "rsi" + " WHEN 1 THEN 1 WHEN 2 THEN 2 END" * 17, "between another's CASE and WHEN"),
        ("adx > 1" + " " * 2000, "2,000 characters"),
    ],
)
def test_typed_text_keeps_to_a_list(demo, text, cause):
    if cause:
        with pytest.raises(BadInputError, match=cause):
            require_safe(demo, text)
    else:
        require_safe(demo, text)
        assert scan_universe(demo, where=text).tickers
