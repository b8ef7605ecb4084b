"""What particular vendors and exchanges write, beyond the names of columns. Brokers are in `positions/brokers.py`."""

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
