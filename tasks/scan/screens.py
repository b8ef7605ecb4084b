"""The built-in screens, and finding a screen by its name."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches

from regimes.core.errors import BadInputError
from regimes.core.method import Method
from regimes.tasks.scan.settings import Screen

EVERYONE = Screen(columns=(*Screen().columns, "is_stale"), include_carried=True)


def _showing(*columns: str) -> tuple[str, ...]:
    return ("ticker", "date", "regime", *columns)


# A name in braces is a setting, as it stood when the labels were computed.
BUILT_IN = {
    "changes": Screen(
        description="the regime differs from that of the bar before",
        where="regime <> previous_regime",
        columns=("ticker", "date", "previous_regime", "regime", "confirmed_regime", "direction", "conviction"),
        nearest="least(abs(volatility - {m.regime.volatility_threshold}) / stddev(volatility) OVER (), "
        "CASE WHEN regime <> 'volatile' THEN abs(adx - {m.regime.adx_threshold}) / stddev(adx) OVER () END, "
        "CASE WHEN regime IN ('mean_reverting', 'sideways') "
        "THEN abs(hurst - {m.regime.hurst_threshold}) / stddev(hurst) OVER () END)",
    ),
    "dips": Screen(
        description="oversold in an uptrend",
        where="regime = 'trending_up' AND rsi < {m.signals.trending_up.oversold}",
        sort="rsi",
    ),
    "pullbacks": Screen(
        description="in an uptrend, with RSI under 45", where="regime = 'trending_up' AND rsi < 45", sort="rsi"
    ),
    "falling-knives": Screen(
        description="oversold in a downtrend, where that is no reason to buy",
        where="regime = 'trending_down' AND rsi < {m.signals.trending_down.oversold}",
        sort="rsi",
    ),
    "mean-reversion": Screen(
        description="mean-reverting, and oversold or overbought",
        where="regime = 'mean_reverting' "
        "AND (rsi < {m.signals.mean_reverting.oversold} OR rsi > {m.signals.mean_reverting.overbought})",
        sort="abs(rsi - 50) DESC",
        columns=_showing("rsi", "rsi_signal", "z_score", "hurst_percentile"),
    ),
    "breakouts": Screen(
        description="trending or volatile, and outside its bands on raised volume",
        where="regime IN ('trending_up', 'trending_down', 'volatile') AND (band_position > 1 OR band_position < 0) "
        "AND volume_ratio > {m.strategies.momentum.volume_threshold}",
        sort="abs(band_position - 0.5) DESC",
        columns=_showing("band_position", "volume_ratio", "direction", "conviction"),
    ),
    "conviction": Screen(
        description="long or short, the strongest first",
        where="direction IN ('long', 'short')",
        columns=_showing("direction", "technical_score", "macro_stance", "conviction"),
        nearest="abs(technical_score) DESC",
    ),
    "divergent": Screen(
        description="moving against both SPY and QQQ",
        where="cross_asset_alignment = 'divergent'",
        sort="abs(recent_return) DESC",
        columns=_showing("recent_return", "beta", "direction", "conviction"),
        nearest="cross_asset_alignment <> 'mixed', abs(recent_return)",
    ),
    "stale": Screen(
        description="a bar is missing, so the label is carried and has no signals",
        where="is_stale",
        sort="stale_sessions DESC",
        columns=_showing("price_date", "stale_sessions"),
        include_carried=True,
        nearest="price_date",
    ),
}


def all_screens(own: Mapping[str, Screen], method: Method) -> dict[str, Screen]:
    screens = {
        name: screen.model_copy(
            update={
                "where": screen.where.format(m=method),
                "nearest": screen.nearest and screen.nearest.format(m=method),
            }
        )
        for name, screen in BUILT_IN.items()
    }
    for name, screen in own.items():
        screens[name] = screens.get(name, screen).model_copy(update=screen.model_dump(exclude_unset=True))
    return screens


def spelled(kind: str, name: str, known: Iterable[str]) -> str:
    """The known spelling of `name`, whatever its case. A mistyped one is refused with a suggestion."""
    known = list(known)
    folded = {each.casefold(): each for each in known}
    if name in known:
        return name
    if name.casefold() in folded:
        return folded[name.casefold()]
    if close := get_close_matches(name.casefold(), folded, 1):
        raise BadInputError(f"there is no {kind} {name!r}; did you mean {folded[close[0]]}?")
    raise BadInputError(f"there is no {kind} {name!r}; the choices are: {', '.join(known) or 'none'}")
