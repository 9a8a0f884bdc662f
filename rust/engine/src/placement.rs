//! Smoothing: which timepoints an operation's cost is spread over.

use std::hint::select_unpredictable;

use crate::time::{BLOCK_TIMEPOINTS, Clock, TIMEPOINT_SECONDS};
use crate::units::{UNITS_PER_MILLI, nearest};
use crate::{Batch, Kind, Limits, Rules, Timepoint, Units};

/// The choices of a replay that decide where cost lands. Scenarios that agree on them share a fold.
#[derive(Clone, Copy, Debug)]
pub struct Smoothing {
    pub rules: Rules,
    pub limits: Limits,
    pub as_recorded: bool,
    /// Overrides the default length and recorded lengths.
    pub interactive_window: Option<u16>,
    pub growth_pct: f64,
    /// Also keeps when operations end, for the limits that count cost then.
    pub keep_ends: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    pub opens: Timepoint,
    pub length: u16,
}

impl Window {
    /// The rate in each timepoint, and the remainder, which falls in the first.
    #[inline]
    pub fn spread(self, cost: Units) -> (Units, Units) {
        // A 128-bit division is a library call.
        match (u64::try_from(cost), u64::from(self.length)) {
            (Ok(cost), length) => ((cost / length).into(), (cost % length).into()),
            (Err(_), length) => (cost / Units::from(length), cost % Units::from(length)),
        }
    }

    /// The window of an operation that ends in `ends`, where none was recorded.
    pub fn usual(rules: &Rules, kind: Kind, ends: Timepoint) -> Self {
        let length = match kind {
            Kind::Interactive => rules.interactive_window,
            Kind::Background => rules.background_window,
        };
        Self { opens: usual_opening(kind, ends), length }
    }
}

#[inline(always)]
pub(crate) fn usual_opening(kind: Kind, ends: Timepoint) -> Timepoint {
    let block = ends.0 as u32 / BLOCK_TIMEPOINTS as u32;
    let next_block = Timepoint((block as i32 + 1) * BLOCK_TIMEPOINTS);
    select_unpredictable(kind == Kind::Background, next_block, ends + 1)
}

/// What an even spread over `length` timepoints leaves for the first one.
#[inline(always)]
pub(crate) fn remainder(milli: u64, length: u16) -> u64 {
    let length = u64::from(length);
    milli % length * UNITS_PER_MILLI % length
}

impl Smoothing {
    /// Multiplying first keeps a tie exact, for any whole percentage.
    #[inline(always)]
    pub(crate) fn grow(&self, milli: f64) -> f64 {
        milli * (100.0 + self.growth_pct) / 100.0
    }

    pub(crate) fn usual_lengths(&self) -> [u16; 2] {
        let interactive = self.interactive_window.unwrap_or(self.rules.interactive_window);
        [interactive, self.rules.background_window]
    }
}

/// Where one row lands. Each pair holds the value if it runs, then the value if it is delayed.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Placed {
    pub admitted: Timepoint,
    pub opens: [Timepoint; 2],
    pub ends: [Timepoint; 2],
    pub length: u16,
    pub milli: u64,
    pub count: u64,
}

/// Checks and places the rows of one batch.
pub(crate) struct Placer<'a> {
    pub batch: Batch<'a>,
    pub smoothing: Smoothing,
    pub clock: Clock,
    pub latest_ticks: u64,
    pub delay_ticks: i64,
    pub lengths: [u16; 2],
    window_ticks: i64,
}

impl<'a> Placer<'a> {
    pub fn new(batch: Batch<'a>, smoothing: Smoothing) -> Self {
        assert!(i64::from(smoothing.rules.delay_seconds) <= TIMEPOINT_SECONDS);
        let per_second = batch.ticks_per_second;
        Self {
            batch,
            smoothing,
            clock: Clock::new(per_second),
            latest_ticks: (smoothing.limits.latest_seconds * per_second) as u64,
            delay_ticks: i64::from(smoothing.rules.delay_seconds) * per_second,
            lengths: smoothing.usual_lengths(),
            window_ticks: smoothing.limits.window_seconds * per_second,
        }
    }

    /// None if a value in the row is outside the limits.
    #[inline(always)]
    pub fn place(&self, row: usize, kind: Kind) -> Option<Placed> {
        let Self { batch, smoothing, clock, .. } = self;
        let limits = &smoothing.limits;
        let (start, end, cost) = (batch.start[row], batch.end[row], batch.cu_seconds[row]);
        let first_start = batch.first_start.map_or(start, |column| column[row]);
        let delay_seconds = batch.delay_seconds.map_or(0.0, |column| column[row]);
        let count = batch.count.map_or(1, |column| column[row]);
        // As unsigned numbers, times before 1970 are too late.
        let valid = (first_start as u64 <= start as u64)
            & (start as u64 <= end as u64)
            & ((end as u64) < self.latest_ticks)
            & (0.0..=limits.cu_seconds).contains(&cost)
            & (0.0..=limits.delay_seconds).contains(&delay_seconds)
            & (count as u64 <= limits.count as u64);
        if !valid {
            return None;
        }

        let replayed_end = match batch.filled_seconds.map(|column| column[row]) {
            _ if smoothing.as_recorded => end,
            Some(seconds) if seconds >= 0.0 => start + clock.ticks(seconds),
            _ => start.max(end - clock.ticks(delay_seconds)),
        };
        let ends = [0, self.delay_ticks].map(|delay| clock.timepoint(replayed_end + delay));

        let (mut moved, mut length) = (0, self.lengths[kind as usize]);
        if let Some((from, to)) = batch.smoothing.map(|(from, to)| (from[row], to[row]))
            && from != to
        {
            let near = (start - self.window_ticks).max(0)..=end + self.window_ticks;
            if !near.contains(&from) || to < from || to - from > self.window_ticks {
                return None;
            }
            moved = clock.timepoint(from) - usual_opening(kind, clock.timepoint(end));
            let nearest_length = clock.timepoint(to - from + clock.ticks_per_timepoint / 2).0;
            let overridden = (kind == Kind::Interactive) & smoothing.interactive_window.is_some();
            length = select_unpredictable(overridden, length, nearest_length.max(1) as u16);
        }

        let mut admitted = clock.timepoint(first_start);
        let mut opens = ends.map(|ends| usual_opening(kind, ends) + moved);
        if smoothing.as_recorded {
            // The window stays where it was, so the ledger must hear of it before it opens.
            admitted = admitted.min(opens[0] + -1);
        } else {
            opens = opens.map(|opens| opens.max(admitted + 1));
        }
        Some(Placed { admitted, opens, ends, length, milli: self.grown(cost), count: count as u64 })
    }

    #[inline(always)]
    fn grown(&self, cu_seconds: f64) -> u64 {
        let milli = nearest(cu_seconds * 1000.0);
        if self.smoothing.growth_pct == 0.0 {
            return milli;
        }
        self.smoothing.grow(milli as f64).round_ties_even() as u64
    }
}
