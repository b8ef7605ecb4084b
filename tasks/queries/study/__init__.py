"""What followed the days that met a screen."""
