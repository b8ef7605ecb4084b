from regimes.core.section import by_path

__all__ = ["by_path"]
