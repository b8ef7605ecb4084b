"""The order of magnitude of each currency, for what needs no day's rate."""

# Roughly how many make a US dollar, where that is not about one.
_TO_A_DOLLAR = {
    currency: count
    for count, currencies in {
        5: "AED BRL CNH CNY DKK ILS MYR PEN PLN QAR RON SAR",
        10: "HKD NOK SEK",
        20: "CZK MXN ZAR",
        30: "THB TRY TWD",
        50: "EGP PHP",
        100: "INR ISK JPY RUB",
        300: "HUF PKR",
        1000: "ARS CLP KRW",
        4000: "COP",
        15_000: "IDR",
        25_000: "VND",
    }.items()
    for currency in currencies.split()
}
_ABOUT_A_DOLLAR = frozenset(("USD", "EUR", "GBP", "CHF", "CAD", "AUD", "NZD", "SGD"))


def to_a_dollar(currency: str) -> int | None:
    return 1 if currency in _ABOUT_A_DOLLAR else _TO_A_DOLLAR.get(currency)


def about_a_million_dollars(currency: str) -> int:
    return 1_000_000 * (to_a_dollar(currency) or 1)
