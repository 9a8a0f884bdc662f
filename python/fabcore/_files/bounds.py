"""Limits on the shape of a file, each far above anything real. They bound time and memory."""

MAX_JSON_DEPTH = 64
MAX_ROW_BYTES = 64 << 20
# Power BI exports at most 150,000 rows, which unpack to about 100 MB.
MAX_WORKBOOK_BYTES = 256 << 20
MAX_WORKBOOK_CELLS = 8_000_000
MAX_ROWS_ABOVE_HEADER = 100

# Larger blocks would come fresh from the kernel each time, which costs more than reading them.
BLOCK_BYTES = 8 << 20
# Each distinct name is cleaned once per chunk, so blocks are joined up to here.
CHUNK_ROWS = 200_000
# Below this, coding text costs more than it saves.
CODED_FROM_ROWS = 50_000
# A table with no more known columns may go unrecognised, and keeps its others for the message.
FEW_KNOWN_COLUMNS = 4
