"""Brings a delivery of one ticker's bars together with its stored ones, so that two price bases never meet."""

import datetime as dt
import math
from dataclasses import dataclass, field

import polars as pl

from regimes.core.bars.adjust import adjust, rescale
from regimes.core.bars.validity import EVENT_COLUMNS
from regimes.core.errors import RegimesError
from regimes.core.schemas import SOURCE_BARS
from regimes.core.section import Count, Positive, Ratio, Section, Share
from regimes.core.settings import BarSettings

_MOVED_EVENT_DAYS = 10
_FEWEST_BARS_FOR_A_RATIO = 3
HALF_CENT = 0.005
_ROUNDING = 1e-12


class RestatementSettings(Section):
    """How a delivery that differs from the stored bars is judged. Tolerances are relative."""

    wobble_tolerance: Positive = 5e-5
    """An adjusted close this near the stored one is a repeat: Yahoo varies it from one request to the next."""
    ratio_threshold: Positive = 1e-4
    """A constant ratio further than this from 1 is a restatement."""
    ratio_tolerance: Positive = 1e-3
    """How near each bar must be to the constant ratio. Prices in whole cents also get their rounding."""
    correction_run: Count = 3
    """The most bars in a row that can be corrections."""
    correction_share: Share = 0.34
    """The largest share of an overlap that can be corrections."""
    seam_jump: Ratio = 1.4
    """Corrections at either end of an overlap may not open a jump of this ratio."""


class InconsistentHistoryError(RegimesError):
    """The delivery and the stored bars cannot both be right, and nothing says which is."""


@dataclass(frozen=True)
class Reconciled:
    bars: pl.DataFrame
    """The whole history, as `SOURCE_BARS`."""
    taken: int
    """Delivered rows that were new or different. The others were repeats."""
    notes: list[str] = field(default_factory=list)
    is_restated: bool = False


def reconcile(
    stored: pl.DataFrame, incoming: pl.DataFrame, bar_settings: BarSettings, settings: RestatementSettings
) -> Reconciled:
    """Both frames are one ticker's valid `SOURCE_BARS`, sorted by date."""
    stored = _with_corrected_splits(stored, incoming, settings)
    incoming, notes = _keep_lost_events(stored, incoming, settings)
    pairs = incoming.join(stored, on="date", suffix="_old")
    if pairs.is_empty():
        return Reconciled(_overlay(_join_at_seam(stored, incoming, settings), incoming), len(incoming), notes)

    is_older_copy = incoming["date"][-1] < stored["date"][-1]
    ratio = _constant_ratio(pairs["close"], pairs["close_old"], settings)
    if ratio is not None and len(pairs) < _FEWEST_BARS_FOR_A_RATIO and not _is_listed(ratio, incoming, settings):
        ratio = 1.0
    if ratio is None:
        anchors = _agreeing_once_adjusted(stored, incoming, bar_settings, settings)
        if is_older_copy:
            return Reconciled(_older_copy(stored, incoming), 0, notes)
        return Reconciled(_on_new_basis(stored, incoming, anchors), len(incoming), [*notes, "restated"], True)

    scales = _scales(pairs, ratio)
    if is_older_copy:
        incoming = rescale(incoming, *(1 / scale for scale in scales))
    else:
        stored = rescale(stored, *scales)
    is_restated = ratio != 1 and not is_older_copy
    # An older copy was rounded on its own basis, which is no reason to correct the stored bars.
    tolerance = settings.ratio_tolerance if ratio != 1 and is_older_copy else _ROUNDING
    taken = _new_or_different(stored, incoming, tolerance, settings)
    merged = _overlay(stored, taken)
    _refuse_new_jumps(stored, merged, pairs["date"], bar_settings, settings)
    return Reconciled(merged, len(taken), [*notes, f"restated by {ratio:.6g}"] if is_restated else notes, is_restated)


def is_on_another_basis(stored: pl.DataFrame, incoming: pl.DataFrame, settings: RestatementSettings) -> bool:
    """Whether a short delivery shows that its source has restated the ticker, or is about to."""
    splits = incoming.filter(pl.col("split") > 0).join(stored, on=["date", "split"], how="anti")
    pairs = incoming.filter(pl.col("close") > 0, pl.col("close").is_finite()).join(stored, on="date", suffix="_old")
    return len(splits) > 0 or (len(pairs) > 0 and _constant_ratio(pairs["close"], pairs["close_old"], settings) != 1)


def jump_across(
    last: tuple[dt.date, float], first: tuple[dt.date, float], bar_settings: BarSettings, settings: RestatementSettings
) -> str | None:
    """Between the day and close of the `last` stored bar and the `first` delivered one, in words, if it is too large.

    With no shared day to show the basis, a jump is likelier a split or another company than a return.
    """
    ratio = first[1] / last[1]
    if (first[0] - last[0]).days > bar_settings.history_gap_days or max(ratio, 1 / ratio) < settings.seam_jump:
        return None
    return f"begin on {first[0]}, at {ratio:.4g} times the last stored close, and share no day with the stored bars"


def _median(values: pl.Series) -> float:
    median = values.filter(values.is_finite() & (values > 0)).median()
    return median if isinstance(median, float) else 1.0


def _is_near(new: pl.Series, old: pl.Series, settings: RestatementSettings) -> pl.Series:
    """Whether each bar follows the median ratio."""
    rounding = [HALF_CENT / prices for prices in (new, old) if ((prices - prices.round(2)).abs() < 1e-9).all()]
    return (new / old / _median(new / old) - 1).abs() <= sum(rounding, settings.ratio_tolerance)


def _constant_ratio(new: pl.Series, old: pl.Series, settings: RestatementSettings) -> float | None:
    """The ratio that holds on all but isolated bars, if there is one; exactly 1 when the basis is the same."""
    strays, ratio = ~_is_near(new, old, settings), _median(new / old)
    runs = strays.rle().struct.unnest().filter("value")
    if strays.any() and len(new) < _FEWEST_BARS_FOR_A_RATIO:
        return 1.0
    if (runs["len"] > settings.correction_run).any() or strays.sum() > settings.correction_share * len(new):
        return None
    return ratio if abs(ratio - 1) > settings.ratio_threshold else 1.0


def _is_listed(ratio: float, incoming: pl.DataFrame, settings: RestatementSettings) -> bool:
    splits = incoming.filter(pl.col("split") > 0)["split"]
    return abs(ratio * splits.product() - 1) <= 10 * settings.ratio_tolerance


def _scales(pairs: pl.DataFrame, ratio: float) -> tuple[float, float, float]:
    """What the stored prices, adjusted closes and volumes must be multiplied by."""
    factors = (pairs["source_adj_close"] / pairs["close"]) / (pairs["source_adj_close_old"] / pairs["close_old"])
    # The older bars join the overlap at its start, so a dividend newly listed within it must not count.
    adjusted = ratio * _median(factors.drop_nulls().head(_FEWEST_BARS_FOR_A_RATIO))
    return ratio, adjusted, 1.0 if ratio == 1 else _median(pairs["volume"] / pairs["volume_old"])


def _overlay(stored: pl.DataFrame, taken: pl.DataFrame) -> pl.DataFrame:
    kept = stored.join(taken, on="date", how="anti")
    return pl.concat(frame.select(SOURCE_BARS.names()) for frame in (kept, taken)).sort("date")


def _new_or_different(
    stored: pl.DataFrame, incoming: pl.DataFrame, tolerance: float, settings: RestatementSettings
) -> pl.DataFrame:
    """The delivered rows that say something new. What a row leaves unsaid stays as stored."""

    def differs(name: str, within: float) -> pl.Expr:
        new, old = pl.col(name), pl.col(f"{name}_old")
        return new.is_not_null() & ((new - old).abs() > within * old).fill_null(True)

    pairs = incoming.join(stored, on="date", how="left", suffix="_old", maintain_order="left")
    is_close_alone = (pl.col("high") == pl.col("low")) & pl.col("volume").is_null()
    is_different = pl.any_horizontal(
        differs("close", tolerance),
        *(differs(name, tolerance) & ~is_close_alone for name in ("open", "high", "low")),
        differs("source_adj_close", max(tolerance, settings.wobble_tolerance)),
        *(differs(name, tolerance) for name in ("volume", *EVENT_COLUMNS)),
    )
    old_factor = pl.col("source_adj_close_old") / pl.col("close_old")
    return pairs.filter(is_different).with_columns(
        *(pl.coalesce(name, f"{name}_old") for name in ("volume", *EVENT_COLUMNS)),
        source_adj_close=pl.coalesce("source_adj_close", pl.col("close") * old_factor),
    )


def _keep_lost_events(
    stored: pl.DataFrame, incoming: pl.DataFrame, settings: RestatementSettings
) -> tuple[pl.DataFrame, list[str]]:
    """A stored event that the delivery omits stands, unless the delivery has moved it to a day nearby."""
    notes = []
    for event in EVENT_COLUMNS:
        pairs = incoming.join(stored, on="date", how="left", suffix="_old", maintain_order="left")
        new, old = pl.col(event), pl.col(f"{event}_old")
        gained: list[dt.date] = pairs.filter(new > 0, old.fill_null(0) == 0)["date"].to_list()
        omitted: list[dt.date] = pairs.filter(new == 0, old > 0)["date"].to_list()
        lost = [day for day in omitted if all(abs((day - other).days) > _MOVED_EVENT_DAYS for other in gained)]
        if not lost:
            continue
        notes.append(f"the delivery lacks {len(lost)} stored {event}s, the last on {lost[-1]}; they stand")
        incoming = incoming.with_columns(pl.when(~pl.col("date").is_in(lost)).then(new))
        shared = pairs.drop_nulls("close_old")
        if event == "split" and _constant_ratio(shared["close"], shared["close_old"], settings) is None:
            incoming = incoming.filter(pl.col("date") >= lost[-1])
    return incoming, notes


def _with_corrected_splits(stored: pl.DataFrame, incoming: pl.DataFrame, settings: RestatementSettings) -> pl.DataFrame:
    """A source that adjusted by a wrong ratio lists another for that day, or none, and its closes move by as much."""
    split, old_split = pl.col("split"), pl.col("split_old")
    new, old = (pl.col(name).log().diff() for name in ("close", "close_old"))
    error = old_split / split.replace(0, 1)
    is_corrected = (error != 1) & (((old - new).exp() / error - 1).abs() <= settings.ratio_tolerance)
    # A real split that has only dropped off the list would open a jump. One that has moved is listed on another day.
    is_withdrawn = (new.abs() < old.abs() / 2) & ~((split > 0) & (old_split.fill_null(0) == 0)).any()
    pairs = incoming.join(stored, on="date", suffix="_old", maintain_order="left")
    for day, listed, factor in (
        pairs.filter(is_corrected, (split > 0) | is_withdrawn).select("date", split, error.alias("by")).rows()
    ):
        scale = pl.when(pl.col("date") < day).then(factor).otherwise(1.0)
        stored = rescale(stored, scale, scale, 1 / scale)
        stored = stored.with_columns(split=pl.when(pl.col("date") == day).then(listed).otherwise(split))
    return stored


def _join_at_seam(stored: pl.DataFrame, incoming: pl.DataFrame, settings: RestatementSettings) -> pl.DataFrame:
    """With no overlap, a later download shows its basis only in an adjustment factor that is out of step."""
    if stored.is_empty() or incoming.is_empty() or incoming["date"][0] < stored["date"][-1]:
        return stored
    seam = pl.concat([stored.tail(1), incoming.head(1)]).select(seam_error(settings)).item(1, 0)
    return stored if seam is None else rescale(stored, 1, 1 / seam, 1)


def seam_error(settings: RestatementSettings) -> pl.Expr:
    """How much higher the previous bar's adjustment factor is than this bar's dividend allows, or null."""
    close, adjusted = pl.col("close"), pl.col("source_adj_close")
    payout = pl.col("dividend").fill_null(0) / close.shift()
    error = (adjusted / close).shift() / (adjusted / close) / (1 - payout)
    rounding = pl.when(adjusted == adjusted.round(2), adjusted != close).then(2 * HALF_CENT / adjusted).otherwise(0)
    return pl.when(error > 1 + settings.ratio_threshold + rounding, error < settings.seam_jump).then(error)


def _agreeing_once_adjusted(
    stored: pl.DataFrame, incoming: pl.DataFrame, bar_settings: BarSettings, settings: RestatementSettings
) -> pl.DataFrame:
    """The shared bars on which the two adjusted series agree: a healed split, say, or dividend-adjusted prices."""
    listed = stored.join(incoming.select("date", listed="split"), on="date", how="left", maintain_order="left")
    with_splits = listed.with_columns(split=pl.coalesce("listed", "split")).drop("listed")
    # Where one version lacks the other's hundredfold jump, that was a slip in any currency.
    new, old = (adjust(bars, bar_settings, {stored["ticker"][0]: True}) for bars in (incoming, with_splits))
    pairs = _with_healed_splits(new.join(old, on="date", suffix="_old").sort("date"), settings)
    if _constant_ratio(pairs["adj_close"], pairs["adj_close_old"], settings) is None:
        ratios = (pairs["close"] / pairs["close_old"]).sort()
        raise InconsistentHistoryError(
            f"from {pairs['date'][0]} to {pairs['date'][-1]} its closes are {ratios[0]:.4g} to {ratios[-1]:.4g} "
            "times the stored ones, which is neither one ratio nor isolated corrections"
        )
    return pairs.filter(_is_near(pairs["adj_close"], pairs["adj_close_old"], settings))


def _with_healed_splits(pairs: pl.DataFrame, settings: RestatementSettings) -> pl.DataFrame:
    """A late split that was small, or came with a large move, has passed for a return. The delivery shows it."""
    new, old = (pl.col(name).log().diff() for name in ("adj_close", "adj_close_old"))
    is_healed = ((new - old - pl.col("split_old").log()).abs() <= settings.ratio_tolerance) & (new.abs() < old.abs())
    later = pl.when(is_healed).then("split_old").otherwise(1.0).shift(-1, fill_value=1.0).cum_prod(reverse=True)
    return pairs.with_columns(pl.col("adj_close_old") / later)


def _on_new_basis(stored: pl.DataFrame, incoming: pl.DataFrame, anchors: pl.DataFrame) -> pl.DataFrame:
    merged = _overlay(_rescale_to(stored, anchors), incoming)
    if incoming["source_adj_close"].is_not_null().any():
        return merged
    # These closes are their own adjusted ones. Inheriting an older bar's factor would undo a dividend at the seam.
    given, is_delivered = pl.col("source_adj_close"), pl.col("date").is_in(incoming["date"].implode())
    is_at_seam = is_delivered & given.shift().is_not_null()
    return merged.with_columns(source_adj_close=pl.when(is_at_seam).then("close").otherwise(given))


def _rescale_to(stored: pl.DataFrame, anchors: pl.DataFrame) -> pl.DataFrame:
    """Each stored bar takes the basis of the next bar on which the two agree."""
    price = pl.col("close") / pl.col("close_old")
    volume = pl.col("volume") / pl.col("volume_old")
    scales = anchors.select(
        "date",
        price=price,
        adjusted=pl.coalesce("source_adj_close", "close") / pl.coalesce("source_adj_close_old", "close_old"),
        traded=pl.when(volume > 0, volume.is_finite()).then(volume).backward_fill().fill_null(1),
    )
    scaled = stored.join_asof(scales, on="date", strategy="forward").with_columns(
        pl.col("price", "adjusted", "traded").forward_fill()
    )
    return rescale(scaled, pl.col("price"), pl.col("adjusted"), pl.col("traded"))


def _older_copy(stored: pl.DataFrame, incoming: pl.DataFrame) -> pl.DataFrame:
    if len(incoming.join(stored, on="date", how="anti")):
        raise InconsistentHistoryError("it is an older download on another basis, so its extra bars do not fit")
    return stored


def _refuse_new_jumps(
    stored: pl.DataFrame,
    merged: pl.DataFrame,
    shared: pl.Series,
    bar_settings: BarSettings,
    settings: RestatementSettings,
) -> None:
    """At the end of an overlap, a large correction cannot be told from the start of another basis."""
    both = merged.join(stored, on="date", suffix="_old").filter(pl.col("date").is_in([shared[0], shared[-1]]))
    limit = math.log(settings.seam_jump)
    if ((both["close"] / both["close_old"]).log().abs() < limit).all():
        return
    before, after = (
        adjust(bars, bar_settings).filter(pl.col("date").is_in(stored["date"].implode()))["adj_close"]
        for bars in (stored, merged)
    )
    if (after.log().diff().abs() >= limit).sum() > (before.log().diff().abs() >= limit).sum():
        raise InconsistentHistoryError(
            f"its bars at the edge of the overlap ({shared[0]} to {shared[-1]}) would open a jump in the history"
        )


def first_change(old: pl.DataFrame, new: pl.DataFrame) -> tuple[dt.date, bool] | None:
    """The first day whose figures may differ between two adjusted histories, and whether a stored bar changed.

    Every figure is a ratio, or the money traded. So a history that was rescaled for a split has no such day.
    """

    def moved(name: str, scale: pl.Expr) -> pl.Expr:
        now, before = pl.col(name), pl.col(f"{name}_old") * scale
        return ((now - before).abs() > 1e-11 * now) | (now.is_null() != before.is_null())

    def first_ratio(name: str) -> pl.Expr:
        ratio = pl.col(name) / pl.col(f"{name}_old")
        return ratio.filter(ratio.is_finite() & (ratio > 0)).first().fill_null(1)

    own_scale = pl.col("close") / pl.col("close_old")
    is_changed = pl.any_horizontal(
        *(moved(name, first_ratio(name)) for name in ("adj_close", "adj_volume")),
        *(moved(name, own_scale) for name in ("open", "high", "low")),
        moved("volume", 1 / own_scale),
        *(pl.col(name).ne_missing(pl.col(f"{name}_old")) for name in ("bar_doubt", "doubt_lag")),
    ).fill_null(False)
    pairs = new.join(old, on="date", how="full", suffix="_old", coalesce=True).sort("date")
    is_added = pl.col("close_old").is_null()
    changes = pairs.with_columns(is_restated=is_changed & ~is_added).filter(is_added | pl.col("is_restated"))
    return None if changes.is_empty() else (changes["date"][0], bool(changes["is_restated"].any()))
