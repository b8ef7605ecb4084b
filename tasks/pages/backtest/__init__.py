"""A backtest as one HTML file that opens offline."""
