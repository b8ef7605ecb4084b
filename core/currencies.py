"""Which codes are money, and which of them the ECB has rates for."""

_OF_THE_ECB = (
    "EUR USD JPY CZK DKK GBP HUF PLN RON SEK CHF ISK NOK TRY AUD BRL CAD CNY HKD IDR ILS INR KRW MXN MYR NZD PHP "
    "SGD THB ZAR"
)
_OTHERS = "AED ARS CLP CNH COP EGP NGN PEN PKR QAR SAR TWD UAH VND"
OF_THE_ECB = frozenset(_OF_THE_ECB.split())
ONCE_OF_THE_ECB = frozenset(("BGN", "HRK", "RUB"))
COINS = frozenset(("BTC", "ETH"))
KNOWN = OF_THE_ECB | ONCE_OF_THE_ECB | COINS | {"USDT", "USDC", *_OTHERS.split()}
