from regimes.core.spelling import number_or_percent

__all__ = ["number_or_percent"]
