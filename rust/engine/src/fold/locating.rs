//! Finds the slots of a block of rows with vector instructions.
//!
//! This is [`Placer::place`] for ordinary rows only: valid, with the usual window, and not filled
//! in. It marks all others for the row-by-row path, which owns every error. The loops have no
//! branch and no lookup, so that they vectorise.
//!
//! A scalar loop took 15 cycles a row, most of them for its five divisions.

use super::slots::{Address, LANES, PAGE_TIMEPOINTS, SLOTS, Slot};
use crate::placement::Placer;
use crate::time::BLOCK_TIMEPOINTS;
use crate::units::nearest;
use crate::{Codes, Kind};

/// Small, so that the processor fetches the next rows while these are added. Prefetching by hand
/// gained nothing, and blocks of 512 rows were no faster than a scalar loop.
pub(super) const BLOCK_ROWS: usize = 64;
const TWO_TO_52: f64 = (1u64 << 52) as f64;

/// What the loops need of a row's class: its lane or [`LANES`] for none, and its kind.
#[derive(Clone, Copy)]
pub(super) struct Track(i64);

impl Track {
    const NONE: Self = Self(LANES as i64);

    pub fn new(lane: usize, kind: Kind) -> Self {
        Self(lane as i64 | if kind == Kind::Background { i64::MIN } else { 0 })
    }

    #[inline(always)]
    fn lane(self) -> u64 {
        (self.0 & i64::MAX) as u64
    }

    #[inline(always)]
    fn pick(self, interactive: u64, background: u64) -> u64 {
        if self.0 < 0 { background } else { interactive }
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

    /// Whole timepoints since the base.
    #[inline(always)]
    fn timepoints(self, ticks: i64) -> u64 {
        let shifted = f64::from_bits(self.offset(ticks) | TWO_TO_52.to_bits());
        // Half a timepoint down, plus half a tick, turns rounding to nearest into rounding down.
        // With its factors of two gone a timepoint is odd, so that is a whole number of ticks.
        let centred = shifted - (TWO_TO_52 + (self.timepoint - 1.0) / 2.0);
        (centred * self.timepoint.recip() + 1.5 * TWO_TO_52).to_bits() & u64::from(u32::MAX)
    }
}

/// Divides a 32-bit number of timepoints by a block's. Written as `/`, it is not vectorised well.
#[inline(always)]
fn blocks(timepoints: u64) -> u64 {
    const SHIFT: u32 = 36;
    (timepoints * (1u64 << SHIFT).div_ceil(BLOCK_TIMEPOINTS as u64)) >> SHIFT
}

#[inline(always)]
fn block_of<T>(column: &[T], first_row: usize) -> &[T; BLOCK_ROWS] {
    column[first_row..].first_chunk().expect("only whole blocks are located")
}

pub(super) struct Located<'a> {
    placer: &'a Placer<'a>,
    divider: Divider,
    /// Per profile code, with an entry for every narrow code.
    track_of: Vec<Track>,
    tracks: [Track; BLOCK_ROWS],
    replayed_ends: [i64; BLOCK_ROWS],
    pub addresses: [Address; BLOCK_ROWS],
    pub work: [Slot; BLOCK_ROWS],
    /// The first start and the last end.
    pub ticks: (i64, i64),
}

/// Compared as bits, NaN and negative numbers are out of range too.
#[inline(always)]
fn is_outside(value: f64, most: f64) -> bool {
    value.to_bits() > most.to_bits()
}

impl<'a> Located<'a> {
    /// Rows that lie decades from `first_row` get no address.
    pub fn new(placer: &'a Placer, first_row: usize, mut track_of: Vec<Track>) -> Self {
        track_of.resize(track_of.len().max(256), Track::NONE);
        Self {
            placer,
            divider: Divider::around(
                placer.batch.start[first_row],
                placer.clock.ticks_per_timepoint,
            ),
            track_of,
            tracks: [Track::NONE; BLOCK_ROWS],
            replayed_ends: [0; BLOCK_ROWS],
            addresses: [Address::NOWHERE; BLOCK_ROWS],
            work: [Slot::default(); BLOCK_ROWS],
            ticks: (0, 0),
        }
    }

    /// Locates the whole block that begins at `first_row`.
    pub fn locate(&mut self, first_row: usize) {
        match self.placer.batch.profile {
            Codes::Narrow(codes) => {
                let track_of = &self.track_of[..256];
                for (track, &code) in self.tracks.iter_mut().zip(block_of(codes, first_row)) {
                    *track = track_of[usize::from(code)];
                }
            }
            Codes::Wide(codes) => {
                for (track, &code) in self.tracks.iter_mut().zip(block_of(codes, first_row)) {
                    *track = self.track_of.get(code as usize).copied().unwrap_or(Track::NONE);
                }
            }
        }
        #[cfg(target_arch = "x86_64")]
        {
            #[target_feature(enable = "avx512f,avx512dq,avx512vl")]
            fn with_avx512(located: &mut Located, first_row: usize) {
                located.fill(first_row);
            }
            #[target_feature(enable = "avx2")]
            fn with_avx2(located: &mut Located, first_row: usize) {
                located.fill(first_row);
            }
            use std::arch::is_x86_feature_detected as has;
            if has!("avx512f") && has!("avx512dq") && has!("avx512vl") {
                // SAFETY: the processor has the features that the function is compiled for.
                return unsafe { with_avx512(self, first_row) };
            }
            if has!("avx2") {
                // SAFETY: likewise.
                return unsafe { with_avx2(self, first_row) };
            }
        }
        self.fill(first_row);
    }

    #[inline(always)]
    fn fill(&mut self, first_row: usize) {
        let Placer { batch, smoothing, clock, delay_ticks, latest_ticks, .. } = *self.placer;
        let limits = smoothing.limits;
        let (starts, ends) = (block_of(batch.start, first_row), block_of(batch.end, first_row));
        let costs = block_of(batch.cu_seconds, first_row);
        let first_starts = batch.first_start.map_or(starts, |column| block_of(column, first_row));
        let (addresses, work) = (&mut self.addresses, &mut self.work);
        let (divider, tracks) = (self.divider, &self.tracks);

        let delays = batch.delay_seconds.map(|column| block_of(column, first_row));
        let replayed_ends = match delays.filter(|_| !smoothing.as_recorded) {
            Some(delays) => {
                let replayed = &mut self.replayed_ends;
                for row in 0..BLOCK_ROWS {
                    let delay = nearest(delays[row] * clock.ticks_per_second as f64) as i64;
                    replayed[row] = starts[row].max(ends[row].wrapping_sub(delay));
                }
                &*replayed
            }
            None => ends,
        };

        let grown = (100.0 + smoothing.growth_pct) / 100.0;
        let dearest = limits.cu_seconds.min((Slot::MILLI_LIMIT / 1001) as f64 / grown.max(1.0));
        let (mut first, mut last) = (i64::MAX, i64::MIN);
        for row in 0..BLOCK_ROWS {
            let (from, start, end) = (first_starts[row], starts[row], ends[row]);
            (first, last) = (first.min(start), last.max(end));
            // Or-ing signs and high bits is cheaper than comparing 64-bit numbers one by one.
            let cost = costs[row].to_bits() as i64;
            let negative = start.wrapping_sub(from)
                | end.wrapping_sub(start)
                | (latest_ticks as i64 - 1).wrapping_sub(end)
                | (dearest.to_bits() as i64).wrapping_sub(cost)
                | cost;
            let far = divider.offset(from) | divider.offset(end.wrapping_add(delay_ticks));
            let (admitted, end) = (divider.timepoints(from), replayed_ends[row]);
            let both_ends =
                divider.timepoints(end) + divider.timepoints(end.wrapping_add(delay_ticks));
            let interactive = both_ends.wrapping_sub(2 * admitted);
            let background = blocks(divider.timepoints(end)).wrapping_sub(blocks(admitted));
            let (lane, slot) = (tracks[row].lane(), tracks[row].pick(interactive, background));
            let unusual = negative as u64 >> 63
                | far >> Divider::RANGE_BITS
                | (lane / LANES as u64)
                | (slot / SLOTS as u64);
            addresses[row] =
                Address::new(admitted + divider.base_timepoint, lane, slot).unless(unusual != 0);
            work[row] = Slot::unchecked(nearest(costs[row] * 1000.0), 1);
        }
        self.ticks = (first, last);

        if smoothing.growth_pct != 0.0 {
            for row in 0..BLOCK_ROWS {
                let milli = (costs[row] * 1000.0 + TWO_TO_52) - TWO_TO_52;
                work[row] = Slot::unchecked(nearest(smoothing.grow(milli)), 1);
            }
        }
        if let Some(counts) = batch.count.map(|column| block_of(column, first_row)) {
            for row in 0..BLOCK_ROWS {
                let too_many = counts[row] as u64 >= Slot::COUNT_LIMIT.min(limits.count as u64);
                addresses[row] = addresses[row].unless(too_many);
                work[row] = Slot::unchecked(work[row].milli(), counts[row] as u64);
            }
        }
        if let Some(delays) = delays {
            let longest = limits.delay_seconds.min(limits.window_seconds as f64);
            for row in 0..BLOCK_ROWS {
                addresses[row] = addresses[row].unless(is_outside(delays[row], longest));
            }
        }
        if let Some(filled) = batch.filled_seconds.map(|column| block_of(column, first_row)) {
            for row in 0..BLOCK_ROWS {
                addresses[row] = addresses[row].unless(filled[row] >= 0.0);
            }
        }
        if let Some((from, to)) =
            batch.smoothing.map(|(f, t)| (block_of(f, first_row), block_of(t, first_row)))
        {
            let lengths =
                self.placer.lengths.map(|length| i64::from(length) * clock.ticks_per_timepoint);
            for row in 0..BLOCK_ROWS {
                let (opens, length) =
                    (divider.timepoints(from[row]), to[row].wrapping_sub(from[row]));
                let next_block = blocks(divider.timepoints(ends[row])) + 1;
                let next_timepoint = divider.timepoints(ends[row]) + 1;
                let differs = divider.is_too_far(from[row])
                    | (opens
                        != tracks[row].pick(next_timepoint, next_block * BLOCK_TIMEPOINTS as u64))
                    | (length as u64 != tracks[row].pick(lengths[0] as u64, lengths[1] as u64));
                addresses[row] = addresses[row].unless(differs & (length != 0));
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
                    assert_eq!(divider.timepoints(ticks), exact);
                    assert_eq!(blocks(divider.timepoints(ticks)), exact / 20);
                    checked += 1;
                }
            }
            assert!(checked > 50_000);
        }
    }
}
