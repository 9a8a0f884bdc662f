"""Who pays?

`Result` imports from here and `allocation` imports `Result`, so this file exports nothing.
"""
