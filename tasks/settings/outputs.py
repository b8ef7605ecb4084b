"""What a run sends out once it has published: alerts, the dashboard, the report and exports. It imports no driver."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, HttpUrl, SecretStr, ValidationError, field_validator, model_validator

from regimes.core.section import Count, Positive, Section, Window

_SqlName = Annotated[str, Field(pattern=r"^[a-z_][a-z0-9_]{0,62}$")]


class AlertSettings(Section):
    """What the nightly digest holds, and where it goes. A failed, blocked or partial run is reported there too."""

    urls: tuple[SecretStr, ...] = ()
    """Apprise addresses, for mail, Slack, Discord, Telegram, ntfy and others. They are never printed or stored."""
    webhook: SecretStr | None = None
    """An address that takes a JSON POST, such as a Slack or Discord webhook. It is never printed or stored."""
    market: bool = False
    """Whether to tell of a change in `market_regime` or `market_exposure`."""
    enters: tuple[str, ...] = ()
    """Screens whose new hits to tell of."""
    leaves: tuple[str, ...] = ()
    """Screens whose lost hits to tell of."""
    tickers: tuple[str, ...] = ()
    """Tickers to follow, for a large move, a doubt, a coming report, a new confirmed regime or a jump in risk."""
    watchlist: Path | None = None
    """A file of more tickers to follow. A relative path starts at the home."""
    holdings: bool = False
    """Whether to follow the holdings in `portfolio.file` too."""
    stops: bool = True
    """Whether to tell when a holding reaches its stop in `portfolio.file`. It needs none of the other rules."""
    large_move: Positive = 0.10
    """The return in one bar, up or down, from which a followed ticker always alerts: 0.10 is 10%."""
    unusual_move: Positive = 3
    """A move of 2% or more also alerts from this many daily deviations, by the forecast of the bar before."""
    risk_jump: Positive = 0.25
    """The `forecast_change` that is a jump in risk, a coming report aside: 0.25 is a rise by a quarter in 5 bars."""
    timeout_seconds: Annotated[float, Field(ge=0.01, le=120)] = 10
    """The longest that one try may take."""
    retries: Annotated[int, Field(ge=0, le=5)] = 2
    """How many more times to try after no reply, a server error or a rate limit."""
    backoff_seconds: Annotated[float, Field(ge=0, le=60)] = 2
    """The wait before the first retry; it doubles for each further one."""

    @property
    def has_rules(self) -> bool:
        """Apart from stops, which the file of positions sets."""
        return bool(self.market or self.enters or self.leaves or self.tickers or self.watchlist or self.holdings)

    @field_validator("urls", "enters", "leaves", "tickers", mode="before")
    @classmethod
    def _one_or_many(cls, given: Any) -> Any:
        if not isinstance(given, str):
            return given
        return json.loads(given) if given.startswith("[") else [given]

    @field_validator("webhook")
    @classmethod
    def _web_address(cls, webhook: SecretStr | None) -> SecretStr | None:
        if not webhook:
            return None
        try:
            return SecretStr(str(HttpUrl(webhook.get_secret_value())))
        except ValidationError:
            raise ValueError("must be an http or https address") from None


class DashboardSettings(Section):
    """Who can see the dashboard and its API."""

    password: SecretStr | None = None
    """With one, everyone must give it, from any account or machine. 12 characters or more. It is never printed."""

    @field_validator("password")
    @classmethod
    def _hard_to_guess(cls, password: SecretStr | None) -> SecretStr | None:
        if password is not None and len(password) < 12:
            raise ValueError("must have 12 characters or more")
        return password


class ReportSettings(Section):
    """The HTML file that `regimes report` writes."""

    nightly: bool = False
    """Whether every run writes `report.html` in the home after publishing."""
    holdings: bool = False
    """Whether that nightly report holds your portfolio, your alerts and the run's notes, as with `--holdings`."""
    chart_bars: Window = 1260
    """Bars in a ticker's price chart."""
    max_charts: Count = 24
    """Most tickers of the watch list that get a chart."""
    evidence_bars: Count = 750_000
    """Most bars that the Evidence page judges, there and in the dashboard. A larger universe is sampled."""


class ApiSettings(Section):
    """The JSON API and `regimes mcp`."""

    holdings: bool = False
    """Whether they answer about the book in `portfolio.file`, and give the run's notes, which can name a holding."""


class ExportFormat(StrEnum):
    PARQUET = "parquet"
    CSV = "csv"
    POSTGRES = "postgres"


class ExportSettings(Section):
    """`regimes export`."""

    nightly: bool = False
    """Whether every run exports after it has published."""
    format: ExportFormat = ExportFormat.PARQUET
    """`parquet`, `csv` or `postgres`."""
    folder: Path = Path("export")
    """Where Parquet and CSV files go, relative to the home."""
    shared: bool = False
    """Whether the files may be open to users of this machine who cannot read the home."""
    postgres_url: SecretStr | None = None
    """`postgresql://USER@HOST/DATABASE`. With a password in it, set `REGIMES_EXPORT__POSTGRES_URL` instead."""
    postgres_schema: _SqlName = "regimes"
    """The PostgreSQL schema that holds the tables. It is created if need be."""
    tables: Annotated[tuple[_SqlName, ...], Field(min_length=1)] = (
        "regime_snapshots", "macro_snapshots", "macro_inputs", "wild_cards", "tickers", "universe_membership",
        "latest_scan", "ticker_coverage", "regime_changes", "regime_spells", "regime_transitions", "breadth_daily",
        "breadth_by_sector", "strength_ranks", "label_revisions", "runs", "data_dictionary",
        "bi_calendar", "bi_tickers", "bi_labels", "bi_market", "bi_status",
    )  # fmt: skip
    """The tables and views to export. One that is taken off this list stays, until `regimes export --prune`."""

    @model_validator(mode="after")
    def _have_an_address(self) -> Self:
        if self.nightly and self.format is ExportFormat.POSTGRES and not self.postgres_url:
            raise ValueError("a nightly export to postgres needs postgres_url")
        return self
