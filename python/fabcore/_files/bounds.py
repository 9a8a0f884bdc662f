"""Limits on the shape of a file, each far above anything real. They bound time and memory."""

MAX_JSON_DEPTH = 64
MAX_ROW_BYTES = 64 << 20
# Power BI exports at most 150,000 rows, which unpack to about 100 MB.
MAX_WORKBOOK_BYTES = 256 << 20
MAX_WORKBOOK_CELLS = 8_000_000
MAX_ROWS_ABOVE_HEADER = 100

BLOCK_BYTES = 32 << 20
BATCH_ROWS = 4_000_000
