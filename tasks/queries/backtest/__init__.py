"""What trading a screen would have made."""
