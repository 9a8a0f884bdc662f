"""A folder of rows that were checked and deduplicated once, by capacity and day."""

from fabcore.telemetry.store.ingesting import Ingested, ingest, ingest_sources, prepare_folder
from fabcore.telemetry.store.look_back import recent
from fabcore.telemetry.store.opening import open_store, scan_sources
