"""What was known about the market at an instant, and the verdict drawn from it."""
