from regimes.flows.processes import dashboard_beside

__all__ = ["dashboard_beside"]
