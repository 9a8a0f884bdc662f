"""Between Python and the engine: what goes in, and the tables that come out."""
