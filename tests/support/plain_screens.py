"""A screen's text read with pandas and TA-Lib, as the manual words it, and with none of the product's code."""

import ast
import operator
import re

import numpy as np
import pandas as pd
import talib

PRICES = ["open", "high", "low", "close"]
ARITHMETIC = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv}
COMPARISONS = {
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Eq: operator.eq,
}
WINDOWS = {"sma": "mean", "stdev": "std", "highest": "max", "lowest": "min", "times": "sum"}


def as_seen_on(bars, day):
    """The bars up to `day`, by ticker and date, adjusted so as to meet each ticker's last close."""
    bars = bars[bars["date"] <= pd.Timestamp(day)].sort_values(["ticker", "date"]).reset_index(drop=True)
    factor = bars["adj_close"] / bars["close"]
    bars[PRICES] = bars[PRICES].mul(factor / factor.groupby(bars["ticker"]).transform("last"), axis=0)
    spy = bars[bars["ticker"] == "SPY"].set_index("date")["close"]
    return bars.assign(benchmark_close=spy.reindex(bars["date"], method="ffill").to_numpy())


def evaluate(text, bars):
    """True is 1, false is 0, and unknown is NaN. `rank_of` ranks the rows that have `is_ranked`."""
    python = re.sub(
        r"\b(AND|OR|NOT)\b", lambda word: word[0].lower(), text.replace(" = ", " == ").replace("if(", "iff(")
    )
    by_ticker = bars["ticker"].factorize()[0]

    def compare(test, left, right):
        gap = (left - right).mask(np.isclose(left, right, rtol=1e-6, atol=0), 0)
        return test(gap, 0).astype(float).mask(gap.isna())

    def both(left, right):
        return (left * right).mask((left == 0) | (right == 0), 0)

    def call(name, nodes):
        x = value(nodes[0])
        if name == "abs":
            return x.abs()
        if name == "ln":
            return np.log(x)
        if name == "iff":
            return value(nodes[1]).where(x == 1, value(nodes[2]))
        if name == "rank_of":
            days = x.where(bars["is_ranked"]).astype("float32").groupby(bars["date"])
            return 1 + np.floor(99 * (days.rank() - 0.5) / days.transform("count") + 1e-9)
        if name.startswith("crosses"):
            above, below = (x, value(nodes[1])) if name == "crosses_above" else (value(nodes[1]), x)
            before = (side.groupby(by_ticker).shift() for side in (above, below))
            return both(compare(operator.gt, above, below), compare(operator.le, *before))
        own, bars_back = x.groupby(by_ticker), nodes[1].value
        if name == "ago":
            return own.shift(bars_back)
        if name == "ema":
            runs = x.dropna().groupby([by_ticker[x.notna()], x.isna().cumsum()[x.notna()]])
            return runs.transform(lambda run: talib.EMA(run.to_numpy(), bars_back)).reindex(x.index).astype(float)
        found = getattr(own.rolling(bars_back), WINDOWS[name])().droplevel(0)
        return found.mask(found < 1e-6 * x.abs(), 0) if name == "stdev" else found

    def value(node):
        match node:
            case ast.Name(name):
                return bars[name].astype(float)
            case ast.Constant(number):
                return pd.Series(float(number), bars.index)
            case ast.BinOp(left, ast.Sub(), right):
                left, right = value(left), value(right)
                return (left - right).mask(np.isclose(left, right, rtol=1e-6, atol=0), 0)
            case ast.BinOp(left, kind, right):
                return ARITHMETIC[type(kind)](value(left), value(right))
            case ast.Compare(left, [kind], [right]):
                return compare(COMPARISONS[type(kind)], value(left), value(right))
            case ast.UnaryOp(ast.Not(), operand):
                return 1 - value(operand)
            case ast.BoolOp(kind, [first, *rest]):
                left, right = value(first), value(ast.BoolOp(kind, rest) if rest[1:] else rest[0])
                return both(left, right) if isinstance(kind, ast.And) else 1 - both(1 - left, 1 - right)
            case ast.Call(ast.Name(name), nodes):
                return call(name, nodes)
        raise ValueError(ast.dump(node))

    return value(ast.parse(python, mode="eval").body)
