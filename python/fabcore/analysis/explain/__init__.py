"""Who caused it?

`Result` imports from here and `explanation` imports `Result`, so this file exports nothing.
"""
