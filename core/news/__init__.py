"""Headlines: their scores, their weight by age, and the wild cards they raise."""
