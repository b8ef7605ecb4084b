"""What people call each column, and what particular vendors write. Brokers are in `positions/brokers.py`."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property, lru_cache

SEPARATORS = {"\t": "tab", ";": "semicolon", "|": "bar", ",": "comma"}
CURRENCIES = frozenset((
    "usd", "eur", "gbp", "gbx", "jpy", "chf", "cad", "aud", "nzd", "hkd", "sgd", "cny", "inr", "krw", "sek",
    "nok", "dkk", "pln", "brl", "mxn", "zar",
))  # fmt: skip
_UNITS = CURRENCIES | {
    "in", "us", "pts", "points", "000", "000s", "thousands", "millions", "utc", "gmt", "et", "yyyy", "mm",
    "dd", "yyyymmdd", "iso",
}  # fmt: skip
# A number, a time zone, or the sentence of help that comes along when a web page's table is pasted.
_AROUND_A_NAME = re.compile(r"^\d\. |\([A-Z]{1,3}T\)|(?<=[a-z]) [A-Z][a-z]+( [a-z/]+){3,}\.$")


@dataclass(frozen=True, eq=False)
class FileKind:
    """A kind of file. Of two columns for one field, the one whose name comes earlier is read."""

    synonyms: dict[str, str]
    keys: tuple[str, ...]
    """A row that names one of these fields may be the header."""
    needs: str
    without_header: dict[str, tuple[str, ...]]
    """By what a column holds, the fields that such columns are in turn."""
    is_numeric: bool = False
    optional: tuple[str, ...] = ()
    """Fields that have no say in which row is the header: COST is a ticker too."""

    @cached_property
    def _names(self) -> dict[str, tuple[str, int]]:
        return {
            name: (field, rank) for field, names in self.synonyms.items() for rank, name in enumerate(names.split())
        }

    def field(self, label: str) -> str | None:
        return self._names.get(squash(label), (None, 0))[0]

    def rank(self, label: str) -> int:
        return self._names.get(squash(label), (None, 0))[1]


def fold(text: str) -> str:
    """Lower case, without accents or typographic spaces and dashes."""
    plain = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return re.sub("[\u2010-\u2015\u2212]", "-", plain).casefold().strip()


@lru_cache(maxsize=2**12)
def squash(label: str) -> str:
    """`Adj. Close (USD)` is `adjclose`. A percentage keeps its sign, since `Close %` is no close."""
    bare = _AROUND_A_NAME.sub("", label[:200])
    words = re.findall(r"[^\W_]+|%", fold(bare))
    return "".join(word for word in words if word not in _UNITS)


def _adjusted(name: str) -> str:
    return f"adj{name} adjusted{name} {name}adj {name}adjusted adj{name}price adjusted{name}price"


_DATE = "date tradedate tradingdate pricedate asofdate datadate datum fecha data 日付 日期 datetime"
_TICKER = "ticker symbol tickersymbol stocksymbol stockticker tickers symbols tic sym simbolo symbole"
_TIME = "time timestamp uhrzeit zeit heure hora"

PRICE_FILE = FileKind(
    {
        "ticker": f"{_TICKER} code stockcode tscode instrument stock ric tckrsymb 股票代码",
        "series": "series sctysrs",
        "name": "name security company asset",
        "date": f"{_DATE} tradingday dates day dt date1 traddt dlycaldt caldt",
        "time": f"{_TIME} opentime timeopen windowstart unix epoch t",
        "open": "open openprice opening openingprice priceopen pxopen eroffnung eroffnungskurs eroffn erster "
        "ouverture ouv apertura abertura otwarcie opnpric dlyopen openprc 始値 开盘 o",
        "high": "high highprice pricehigh pxhigh dayhigh dailyhigh highest hi max maximum hoch tageshoch "
        "hochstkurs haut plushaut maximo maxima massimo hoog najwyzszy hghpric dlyhigh askhi 高値 最高 h",
        "low": "low lowprice pricelow pxlow daylow dailylow lowest lo min minimum tief tagestief tiefstkurs "
        "bas plusbas minimo minima laag najnizszy lwpric dlylow bidlo 安値 最低 l",
        "close": "close closeprice closing closingprice priceclose closelast pxlast schlusskurs schluss "
        "cloture cierre fechamento chiusura slot zamkniecie 終値 收盘 clspric dlyprc dlyclose prc "
        "last lastprice zuletzt letzter dernier ultimo settle price kurs nav value c",
        "adj_close": f"{_adjusted('close')} adjusted adjclosing adjustedclosingprice 調整後終値",
        "adj_open": _adjusted("open"),
        "adj_high": _adjusted("high"),
        "adj_low": _adjusted("low"),
        "adj_volume": _adjusted("volume"),
        "volume": "tickvol volume vol pxvolume totalvolume tradevolume tradingvolume volumeshares "
        "sharestraded totaltradedquantity totaltradequantity tottrdqty ttltrdqnty ttltradgvol totaltradedvolume "
        "tradedvolume sharevolume basevolume dlyvol numberofshares noofshares noofshrs tradedquantity tradedqty "
        "quantity qty stucke volumen wolumen 出来高 成交量 v",
        "dividend": "dividend dividends dividendamount divcash exdividend div dividende",
        "split": "split splits stocksplits stocksplit splitcoefficient splitfactor splitratio",
        "currency": "currency ccy quotecurrency pricecurrency curcdd wahrung devise",
    },
    keys=("close", "adj_close", "date", "time"),
    needs="a date and a close column",
    without_header={"date": ("date",), "time": ("time",), "text": ("ticker",)},
    is_numeric=True,
    optional=("currency",),
)
SERIES_FILE = FileKind(
    {
        "series_id": f"seriesid series seriescode {_TICKER} code indicator variable id",
        "date": f"observationdate periodstartdate obsdate {_DATE} timeperiod period day month quarter year "
        "time timestamp",
        "realtime_start": "realtimestart realtimestartdate vintagedate vintage releasedate",
        "realtime_end": "realtimeend realtimeenddate",
        "value": "value obsvalue values observation wert valor valeur close price level rate yield",
    },
    keys=("date", "value"),
    needs="one date column and a value column",
    without_header={"date": ("date",), "text": ("series_id",), "number": ("value",)},
    is_numeric=True,
)
UNIVERSE_FILE = FileKind(
    {
        "ticker": f"{_TICKER} actsymbol code stockcode instrument stock stocks holdingticker",
        "name": "name companyname securityname longname shortname security company description",
        "sector": "sector gicssector sektor secteur branche",
        "exchange": "exchange mic primaryexchange listingexchange borse",
        "currency": "marketcurrency tradingcurrency localcurrency pricecurrency quotecurrency marktwahrung "
        "currency ccy wahrung devise",
        "asset_class": "assetclass assettype securitytype",
        "weight": "weight% weight weighting %weight portfolioweight %ofnetassets %offund %offunds marketvalue",
        "start_date": "startdate start from fromdate validfrom membersince",
        "end_date": "enddate end to todate validto thru until dateremoved removed",
    },
    keys=("ticker",),
    needs="a ticker column",
    without_header={"text": ("ticker",), "number": ("ticker",), "words": ("name",)},
)
_OF_A_SHARE = " ".join(
    cost + each
    for cost in ("cost", "costbasis", "basis", "averagecost", "avgcost", "bookcost")
    for each in ("pershare", "share", "perunit", "unit", "each")
)
POSITIONS_FILE = FileKind(
    {
        "ticker": f"{_TICKER} symbolcusip securitysymbol financialinstrument financialinstrumentdescription "
        "instrument code stock holding",
        "name": "name description securitydescription investmentname fundname securityname security company",
        "shares": "shares quantity qty qtyquantity sharesheld numberofshares noofshares units position pos stuck "
        "stucke anzahl aantal",
        "value": "marketvalue mktvalmarketvalue currentvalue positionvalue endingvalue totalvalue mktval mktvalue "
        "netliq value amount kurswert wert",
        "price": "marketprice currentprice lastprice lasttradeprice markprice closeprice shareprice price last mark "
        "close nav netassetvalue kurs",
        "average_cost": f"averagecost avgcost {_OF_A_SHARE} averagecostbasis avgcostbasis averageunitcost unitcost "
        "costbasisprice costprice pricepaid averagepricepaid avgpricepaid purchaseprice averagepurchaseprice buyprice "
        "averagebuyprice avgbuyprice averageprice avgprice avgpx averagefillprice avgfillprice fillprice entryprice "
        "averageentryprice avgentryprice averageentry avgentry entry tradeprice boughtat einstandskurs einstandspreis "
        "kaufkurs kaufpreis prixderevient pru",
        "total_cost": "totalcost costtotal totalcostbasis costbasistotal costbasismoney bookvaluemarket bookcost "
        "bookvalue costvalue purchasevalue amountinvested totalinvested invested totalpaid einstandswert kaufwert",
        "cost_basis": "costbasis adjustedcostbasis adjcostbasis basis acb",
        "cost": "cost costp purchasecost paid einstand",
        "stop": "stop currentstop stopprice stoploss stoplossprice stoplevel stoplosslevel stopp stops sl hardstop "
        "initialstop stopkurs stoppkurs",
        "multiplier": "multiplier mult",
        "currency": "currency currencyprimary marketpricecurrency pricecurrency tradingcurrency localcurrency ccy "
        "wahrung devise valuta",
        "value_currency": "marketvaluecurrency valuecurrency",
        "exchange": "mic listingexchange primaryexchange exchange borse",
        "country": "country listingcountry countryoflisting countrycode land pays",
        "asset_class": "securitytype assettype assetclass assetcategory",
        "side": "longshort positiondirection side direction ls",
        "detail": "levelofdetail datadiscriminator detail",
        "trade": "transactiontype transcode action buysell",
    },
    keys=("ticker",),
    needs="a ticker column, and shares or a value",
    without_header={},
    optional=("average_cost", "total_cost", "cost_basis", "cost", "stop"),
)
NEWS_FILE = FileKind(
    {
        "date": f"publishedat published timepublished pubdate publishtime providerpublishtime datetime "
        f"publisheddate publishdate publicationdate createdat {_DATE.removesuffix(' datetime')}",
        "time": _TIME,
        "zone": "timezone tz",
        "ticker": f"{_TICKER} stock relatedtickers related",
        "headline": "headline title headlines articletitle schlagzeile titel news text",
        "publisher": "publisher source provider sourcename",
        "url": "url link articleurl",
    },
    keys=("headline",),
    needs="a date and a headline column",
    without_header={"date": ("date",), "time": ("time",), "text": ("ticker",), "words": ("headline",)},
)
EVENTS_FILE = FileKind(
    {
        "date": f"eventdate {_DATE} day when startdate",
        "kind": "kind type eventtype category",
        "description": "description event title subject name details note notes comment",
        "announced_at": "announcedat announced announcedon announcementdate knownat",
    },
    keys=("date",),
    needs="a date column",
    without_header={"date": ("date",), "text": ("kind",), "words": ("description",)},
)
# Vendors mean the report by these, and others the notice of its day.
REPORT_OR_NOTICE = ("announcementdate", "announcedate", "announceddate", "announced", "announcedat")
EARNINGS_FILE = FileKind(
    {
        "ticker": f"{_TICKER} actsymbol code stockcode instrument stock",
        "date": "reportdate reporteddate earningsdate earningsreportdate earningsreleasedate earningsannouncementdate "
        "releasedate reportedon eventstartdate nextearningsdate nextearnings anndats rdq date eventdate datum fecha "
        f"datetime earningsdatetime day filingdate {' '.join(REPORT_OR_NOTICE)}",
        "time": f"reportedat reporttime reportedtime releasetime earningstime announcementtime anntims {_TIME} "
        "acceptancedatetime",
        "session": "timing when session timeofday hour beforeaftermarket bmoamc amcbmo earningscalltime calltime "
        "markettime startdatetimetype",
        "zone": "timezone tz",
        "is_after_close": "isafterclose",
        "announced_on": "announcedon knownon knownat knownfrom confirmedon confirmeddate dateconfirmed",
        "kind": "eventtype",
    },
    keys=("date", "ticker", "time"),
    needs="a column with the day of the report",
    without_header={"date": ("date",), "time": ("time",), "text": ("ticker", "session"), "words": ("session",)},
)
RATES_FILE = FileKind(
    {
        "date": f"ratedate {_DATE} observationdate timeperiod effectivedate day time timestamp",
        "pair": f"pair currencypair ccypair fxpair cross {_TICKER} instrument",
        "base": "base basecurrency baseccy currencydenom from fromcurrency currencyfrom fromccy sourcecurrency",
        "currency": "quotecurrency quoteccy countercurrency targetcurrency tocurrency currencyto toccy to target "
        "currency currencycode ccy wahrung devise quote",
        "rate": "rate exchangerate fxrate spotrate midrate mid spot obsvalue wechselkurs kurs taux close closeprice "
        "pxlast last price value",
        "amount": "amount units unit nominal",
    },
    keys=("date", "rate"),
    needs="a date column, and rates named by their pair, such as EUR/USD",
    without_header={"date": ("date",), "text": ("pair",), "number": ("rate",)},
    is_numeric=True,
)
# Whether a report comes after the close, in words without their spaces and marks.
SIDES_OF_THE_CLOSE = {
    False: "pre bmo am premarket preopen before beforeopen beforemarket beforemarketopen beforebell beforehours "
    "morning timepremarket bto dmh dmt during duringmarket duringmarkethours duringmarkettrading intraday",
    True: "post amc pm postmarket postclose after afterclose aftermarket aftermarketclose afterbell afterhours "
    "evening timeafterhours",
    None: "timenotsupplied notsupplied tns tas tbd tba unknown unspecified unconfirmed",
}

# In a file's name: a pattern's group is the ticker.
TICKER_IN_NAME = {
    "MetaTrader's currency pair, with its minutes to the bar": r"(?:^|_)([A-Z]{6})1440$",
    "a share class": r"^([A-Z]+[_ ][ABC])$",
    "Stooq's American ticker": r"^([a-z-]+)(?:_us_d|\.us)$",
    "the same after other words": r"_([a-z-]{3,})_us_d$",
}
# A label that holds both the ticker and the field, by example. The first that fits reads it.
TICKER_IN_LABEL = {
    "('Close', 'AAPL')": r"\('(?P<name>.+)', '(?P<owner>.*)'\)",
    "('AAPL', 'Close')": r"\('(?P<owner>.*)', '(?P<name>.+)'\)",
    "AAPL.Adj.Close": r"(?P<owner>[^\s_]+)[._ ](?P<name>(?i:adj.*))",
    "AAPL.Close": r"(?P<owner>[^\s_]+)[._ ](?P<name>.{3,})",
    "Close_AAPL": r"(?P<name>.{3,})[_ ](?P<owner>[^\s_]+)",
}
CRSP_SIGNED_CLOSE = "PRC"  # its minus sign marks a quote on a day without trades
NSE_EQUITY_SERIES = ("EQ", "BE", "BZ", "SM", "ST", "SZ")  # the usual market first
NSE_BOND_SERIES = r"^[NYZ][0-9A-Z]$"
ALFRED_VINTAGE = r"^(.+)_((?:19|20)[0-9]{6})$"  # CPIAUCSL_20240213
TREASURY_MATURITY = r"(?i)(?:BC_)?(\d+)[ _-]?(?:(mo|month)|yr|year)s?"
TRADINGVIEW_TITLE, TRADINGVIEW_SYMBOL = "^###", r"^[A-Za-z_]+:\S+$"
