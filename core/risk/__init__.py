"""How much a price may move: each ticker's forecast for the next 21 bars, and the market's exposure rule."""
