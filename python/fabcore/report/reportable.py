class Reportable:
    """`Answer` has the report."""
