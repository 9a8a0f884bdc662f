"""What should I buy? The cheapest setup that meets a goal, and how far to trust it."""

from fabcore.analysis.plan.advice import Plan, plan

__all__ = ["Plan", "plan"]
