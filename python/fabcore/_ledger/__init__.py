"""The only caller of the engine. `Replay` is its front door."""

from fabcore._ledger.activity import activity_of, peak_loads
from fabcore._ledger.capacity import Capacity
from fabcore._ledger.choosing import columns_read, having_names, rows_chosen
from fabcore._ledger.controls import KnownState, Window
from fabcore._ledger.replay import Replay, summaries_of
from fabcore._ledger.rows import UNATTRIBUTED
from fabcore._ledger.stepping import Stepper
from fabcore._ledger.summaries import combined
from fabcore._ledger.tables import worst_first
from fabcore._ledger.work import Future, Stretch, Trial, Work, arrivals_of, joined, steady_work
