//! Finds the slots of a block of rows with vector instructions.
//!
//! This is [`Placer::place`] for ordinary rows only: valid, with the usual window, and not filled
//! in. It marks all others for the row-by-row path, which owns every error. The loops have no
//! branch and no lookup, so that they vectorise, and work out the slot for both kinds.
//!
//! A scalar loop took 15 cycles a row, most of them for its five divisions.

use std::ops::Range;

use super::slots::{PAGE_TIMEPOINTS, SLOTS, Slot};
use crate::placement::Placer;
use crate::time::BLOCK_TIMEPOINTS;
use crate::units::nearest;
use crate::{Kind, Timepoint};

/// Small enough that the buffers stay in the first-level cache.
pub(super) const BLOCK_ROWS: usize = 512;

const NO_SLOT: u64 = 0xff;
const INTERACTIVE_SHIFT: u32 = 32;
const BACKGROUND_SHIFT: u32 = 40;
const NOWHERE: u64 = NO_SLOT << INTERACTIVE_SHIFT | NO_SLOT << BACKGROUND_SHIFT;
const TWO_TO_52: f64 = (1u64 << 52) as f64;

/// A row's timepoint of admission, and its slot for either kind.
#[derive(Clone, Copy, Default)]
pub(super) struct Location(u64);

impl Location {
    pub fn shift_of(kind: Kind) -> u8 {
        [INTERACTIVE_SHIFT, BACKGROUND_SHIFT][kind as usize] as u8
    }

    #[inline(always)]
    pub fn admitted(self) -> Timepoint {
        Timepoint(self.0 as i32)
    }

    /// Past the last slot if the row has none.
    #[inline(always)]
    pub fn slot(self, shift: u8) -> usize {
        (self.0 >> shift) as u8 as usize
    }
}

/// Divides instants near a base by whole timepoints in floating point, which vectorises.
///
/// Shifting out the divisor's factors of two leaves below 2^50 for 36 years of nanoseconds. There,
/// rounding errs by a quarter of a tick at most, and a boundary is half a tick away.
#[derive(Clone, Copy)]
struct Divider {
    base_ticks: i64,
    base_timepoint: u64,
    shift: u32,
    timepoint: f64,
}

impl Divider {
    const RANGE_BITS: u32 = 50;

    fn around(ticks: i64, ticks_per_timepoint: i64) -> Self {
        let shift = ticks_per_timepoint.trailing_zeros();
        let earliest = ticks.saturating_sub(1 << (Self::RANGE_BITS - 1 + shift)).max(0);
        let step = PAGE_TIMEPOINTS as i64 * i64::from(BLOCK_TIMEPOINTS);
        let base_timepoint = earliest / ticks_per_timepoint / step * step;
        Self {
            base_ticks: base_timepoint * ticks_per_timepoint,
            base_timepoint: base_timepoint as u64,
            shift,
            timepoint: (ticks_per_timepoint >> shift) as f64,
        }
    }

    #[inline(always)]
    fn offset(self, ticks: i64) -> u64 {
        ticks.wrapping_sub(self.base_ticks) as u64 >> self.shift
    }

    #[inline(always)]
    fn is_too_far(self, ticks: i64) -> bool {
        self.offset(ticks) >> Self::RANGE_BITS != 0
    }

    /// Whole periods of so many timepoints since the base.
    #[inline(always)]
    fn periods(self, ticks: i64, timepoints: i32) -> u64 {
        let period = self.timepoint * f64::from(timepoints);
        let shifted = f64::from_bits(self.offset(ticks) | TWO_TO_52.to_bits());
        // Half a period down, plus half a tick, turns rounding to nearest into rounding down.
        let centred = shifted - TWO_TO_52 - (period - 1.0) / 2.0;
        (centred * period.recip() + 1.5 * TWO_TO_52).to_bits() & (u64::MAX >> 13)
    }
}

pub(super) struct Located {
    pub locations: [Location; BLOCK_ROWS],
    pub work: [Slot; BLOCK_ROWS],
    /// The first start and the last end.
    pub ticks: (i64, i64),
    replayed_ends: [i64; BLOCK_ROWS],
}

#[inline(always)]
fn all_ones_if(condition: bool) -> u64 {
    0u64.wrapping_sub(condition.into())
}

/// Compared as bits, NaN and negative numbers are out of range too.
#[inline(always)]
fn is_outside(value: f64, most: f64) -> bool {
    value.to_bits() > most.to_bits()
}

impl Located {
    pub fn new() -> Box<Self> {
        Box::new(Self {
            locations: [Location::default(); BLOCK_ROWS],
            work: [Slot::default(); BLOCK_ROWS],
            ticks: (0, 0),
            replayed_ends: [0; BLOCK_ROWS],
        })
    }

    pub fn locate(&mut self, placer: &Placer, rows: Range<usize>) {
        #[cfg(target_arch = "x86_64")]
        {
            #[target_feature(enable = "avx512f,avx512dq,avx512vl")]
            fn with_avx512(located: &mut Located, placer: &Placer, rows: Range<usize>) {
                located.fill(placer, rows);
            }
            #[target_feature(enable = "avx2")]
            fn with_avx2(located: &mut Located, placer: &Placer, rows: Range<usize>) {
                located.fill(placer, rows);
            }
            use std::arch::is_x86_feature_detected as has;
            if has!("avx512f") && has!("avx512dq") && has!("avx512vl") {
                // SAFETY: the processor has the features that the function is compiled for.
                return unsafe { with_avx512(self, placer, rows) };
            }
            if has!("avx2") {
                // SAFETY: likewise.
                return unsafe { with_avx2(self, placer, rows) };
            }
        }
        self.fill(placer, rows);
    }

    #[inline(always)]
    fn fill(&mut self, placer: &Placer, rows: Range<usize>) {
        let Placer { batch, smoothing, clock, delay_ticks, latest_ticks, .. } = *placer;
        let (limits, count) = (smoothing.limits, rows.len());
        let (starts, ends) = (&batch.start[rows.clone()], &batch.end[rows.clone()]);
        let costs = &batch.cu_seconds[rows.clone()];
        let first_starts = batch.first_start.map_or(starts, |column| &column[rows.clone()]);
        let (locations, work) = (&mut self.locations[..count], &mut self.work[..count]);
        let divider = Divider::around(starts[0], clock.ticks_per_timepoint);

        let delays = batch.delay_seconds.map(|column| &column[rows.clone()]);
        let replayed_ends = match delays.filter(|_| !smoothing.as_recorded) {
            Some(delays) => {
                let replayed = &mut self.replayed_ends[..count];
                for row in 0..count {
                    let delay = nearest(delays[row] * clock.ticks_per_second as f64) as i64;
                    replayed[row] = starts[row].max(ends[row].wrapping_sub(delay));
                }
                replayed
            }
            None => ends,
        };

        let grown = (100.0 + smoothing.growth_pct) / 100.0;
        let dearest = limits.cu_seconds.min((Slot::MILLI_LIMIT / 1001) as f64 / grown.max(1.0));
        let (mut first, mut last) = (i64::MAX, i64::MIN);
        for row in 0..count {
            let (from, start, end) = (first_starts[row], starts[row], ends[row]);
            (first, last) = (first.min(start), last.max(end));
            let unusual = (from > start)
                | (start > end)
                | (end >= latest_ticks as i64)
                | divider.is_too_far(from)
                | divider.is_too_far(end.wrapping_add(delay_ticks))
                | is_outside(costs[row], dearest);
            let (admitted, end) = (divider.periods(from, 1), replayed_ends[row]);
            let both_ends =
                divider.periods(end, 1) + divider.periods(end.wrapping_add(delay_ticks), 1);
            let interactive = both_ends.wrapping_sub(2 * admitted);
            let blocks = |ticks| divider.periods(ticks, BLOCK_TIMEPOINTS);
            let background = blocks(end).wrapping_sub(blocks(from));
            let slot = |slot: u64| (slot | all_ones_if(slot / SLOTS as u64 != 0)) & NO_SLOT;
            locations[row].0 = (admitted + divider.base_timepoint) & u64::from(u32::MAX)
                | slot(interactive) << INTERACTIVE_SHIFT
                | slot(background) << BACKGROUND_SHIFT
                | all_ones_if(unusual) & NOWHERE;
            work[row] = Slot::unchecked(nearest(costs[row] * 1000.0), 1);
        }
        self.ticks = (first, last);

        if smoothing.growth_pct != 0.0 {
            for row in 0..count {
                let milli = (costs[row] * 1000.0 + TWO_TO_52) - TWO_TO_52;
                work[row] = Slot::unchecked(nearest(smoothing.grow(milli)), 1);
            }
        }
        if let Some(counts) = batch.count.map(|column| &column[rows.clone()]) {
            for row in 0..count {
                let too_many = counts[row] as u64 >= Slot::COUNT_LIMIT.min(limits.count as u64);
                locations[row].0 |= all_ones_if(too_many) & NOWHERE;
                work[row] = Slot::unchecked(work[row].milli(), counts[row] as u64);
            }
        }
        if let Some(delays) = delays {
            let longest = limits.delay_seconds.min(limits.window_seconds as f64);
            for row in 0..count {
                locations[row].0 |= all_ones_if(is_outside(delays[row], longest)) & NOWHERE;
            }
        }
        if let Some(filled) = batch.filled_seconds.map(|column| &column[rows.clone()]) {
            for row in 0..count {
                locations[row].0 |= all_ones_if(filled[row] >= 0.0) & NOWHERE;
            }
        }
        if let Some((from, to)) = batch.smoothing.map(|(f, t)| (&f[rows.clone()], &t[rows])) {
            let lengths =
                placer.lengths.map(|length| i64::from(length) * clock.ticks_per_timepoint);
            for row in 0..count {
                let (opens, length) =
                    (divider.periods(from[row], 1), to[row].wrapping_sub(from[row]));
                let next_block = divider.periods(ends[row], BLOCK_TIMEPOINTS) + 1;
                let too_far = divider.is_too_far(from[row]);
                let differs = |usual_opening: u64, usual_length: i64| {
                    let differs = too_far | (opens != usual_opening) | (length != usual_length);
                    all_ones_if(differs & (length != 0)) & NO_SLOT
                };
                locations[row].0 |= differs(divider.periods(ends[row], 1) + 1, lengths[0])
                    << INTERACTIVE_SHIFT
                    | differs(next_block * BLOCK_TIMEPOINTS as u64, lengths[1]) << BACKGROUND_SHIFT;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floating_point_division_agrees_with_integers_at_every_boundary() {
        for ticks_per_timepoint in [30_000, 30_000_000, 30_000_000_000] {
            let divider = Divider::around(59_000_000 * ticks_per_timepoint, ticks_per_timepoint);
            let mut checked = 0;
            for timepoint in (0..242_000_000).step_by(997) {
                let boundary = timepoint * ticks_per_timepoint;
                for ticks in
                    [boundary - 1, boundary].into_iter().filter(|&t| !divider.is_too_far(t))
                {
                    let exact = (ticks / ticks_per_timepoint) as u64 - divider.base_timepoint;
                    assert_eq!(divider.periods(ticks, 1), exact);
                    assert_eq!(divider.periods(ticks, BLOCK_TIMEPOINTS), exact / 20);
                    checked += 1;
                }
            }
            assert!(checked > 50_000);
        }
    }
}
