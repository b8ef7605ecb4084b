"""Trades a screen's hits on past bars, and weighs the result against random picks."""
