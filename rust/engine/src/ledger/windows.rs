//! The smoothing windows of one capacity, as running sums.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::mem::take;

use super::ring::Ring;
use crate::lanes::Lanes;
use crate::time::BLOCK_TIMEPOINTS;
use crate::{Amount, Kind, Timepoint, Window};

/// Longer than any window or horizon.
const CLOSING_RING: usize = 8192;
const WAITING_RING: usize = 256;

/// What the open windows put on one timepoint.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Load<V> {
    /// Per kind.
    pub usage: [V; 2],
    /// Per gauge.
    pub committed: [V; 3],
}

/// The windows of one kind.
struct Track<V> {
    usual_length: u16,
    /// The rate of windows of the usual length, by the timepoint in which they will open.
    waiting: Ring<V, WAITING_RING>,
    /// The rate of open windows, by the first timepoint after them.
    closing: Ring<V, CLOSING_RING>,
    rate: V,
    /// Usage from now on.
    remaining: V,
    /// Per gauge, the part of `remaining` past its horizon, and the rate just past it.
    beyond: [V; 3],
    rate_beyond: [V; 3],
    /// Per gauge, the first timepoint in which no window reaches past its horizon.
    reaches_until: [Timepoint; 3],
}

impl<A: Amount, const N: usize> Track<Lanes<A, N>> {
    fn new(usual_length: u16, first: Timepoint) -> Self {
        let (rate, remaining, beyond, rate_beyond) = Default::default();
        let (waiting, closing, reaches_until) = (Ring::new(), Ring::new(), [first; 3]);
        Self { usual_length, waiting, closing, rate, remaining, beyond, rate_beyond, reaches_until }
    }

    #[inline(always)]
    fn committed(&self) -> [Lanes<A, N>; 3] {
        let [short, medium, long] = self.beyond;
        [self.remaining - short, self.remaining - medium, self.remaining - long]
    }

    #[inline(always)]
    fn advance(&mut self, next: Timepoint, horizons: [u16; 3]) {
        self.remaining -= self.rate;
        self.rate -= take(&mut self.closing[next]);
        for (gauge, horizon) in horizons.into_iter().enumerate() {
            if next > self.reaches_until[gauge] {
                break;
            }
            self.beyond[gauge] -= self.rate_beyond[gauge];
            self.rate_beyond[gauge] -= self.closing[next + horizon.into()];
        }
    }
}

type Waiting<V> = Reverse<(Timepoint, u16, Kind, V)>;

pub(super) struct Windows<A, const N: usize> {
    horizons: [u16; 3],
    tracks: [Track<Lanes<A, N>>; 2],
    /// Windows of another length, or that open too late for a track's ring.
    waiting: BinaryHeap<Waiting<Lanes<A, N>>>,
    /// Background usage per gauge, counted from the start of the current block.
    background_committed: [Lanes<A, N>; 3],
    /// The cost of all windows that have opened.
    pub opened: Lanes<A, N>,
    /// The first timepoint after every window that has opened.
    last_close: Lanes<A, N>,
}

impl<A: Amount, const N: usize> Windows<A, N> {
    pub fn new(horizons: [u16; 3], usual_lengths: [u16; 2], first: Timepoint) -> Self {
        assert!(horizons.is_sorted() && usize::from(horizons[2]) < CLOSING_RING);
        Self {
            horizons,
            tracks: usual_lengths.map(|length| Track::new(length, first)),
            waiting: BinaryHeap::new(),
            background_committed: Default::default(),
            opened: Lanes::ZERO,
            last_close: Lanes::each(first.0.into()),
        }
    }

    /// Takes note of a window that opens in `next` or later.
    #[inline(always)]
    pub fn book(&mut self, next: Timepoint, kind: Kind, window: Window, rate: Lanes<A, N>) {
        debug_assert!(window.opens >= next);
        let track = &mut self.tracks[kind as usize];
        if window.length == track.usual_length && window.opens - next < WAITING_RING as i32 {
            track.waiting[window.opens] += rate;
        } else {
            self.book_unusual(kind, window, rate);
        }
    }

    #[inline(never)]
    fn book_unusual(&mut self, kind: Kind, window: Window, rate: Lanes<A, N>) {
        assert!((1..CLOSING_RING).contains(&window.length.into()));
        self.waiting.push(Reverse((window.opens, window.length, kind, rate)));
    }

    /// Opens the windows that are due. For the `settling` lanes, it returns their cost instead.
    #[inline(always)]
    pub fn open_due(&mut self, now: Timepoint, settling: Lanes<A, N>) -> Lanes<A, N> {
        if now.phase(BLOCK_TIMEPOINTS) == 0 {
            self.background_committed = self.tracks[Kind::Background as usize].committed();
        }
        let before = self.opened;
        self.open_usual(now, Kind::Interactive, settling);
        self.open_usual(now, Kind::Background, settling);
        while let Some(&Reverse((opens, length, kind, rate))) = self.waiting.peek()
            && opens <= now
        {
            self.waiting.pop();
            self.open(now, kind, length, rate, settling);
        }
        (self.opened - before) & settling
    }

    #[inline(always)]
    fn open_usual(&mut self, now: Timepoint, kind: Kind, settling: Lanes<A, N>) {
        let track = &mut self.tracks[kind as usize];
        // Interactive work comes too irregularly for a branch to pay.
        if kind == Kind::Interactive || track.waiting[now].any() {
            let (rate, length) = (take(&mut track.waiting[now]), track.usual_length);
            self.open(now, kind, length, rate, settling);
        }
    }

    #[inline(always)]
    fn open(
        &mut self,
        now: Timepoint,
        kind: Kind,
        length: u16,
        rate: Lanes<A, N>,
        settling: Lanes<A, N>,
    ) {
        let cost = rate.times(length);
        self.opened += cost;
        let rate = rate & !settling;
        let (track, closes) = (&mut self.tracks[kind as usize], now + length.into());
        self.last_close = self.last_close.highest(Lanes::each(closes.0.into()) & !rate.is_zero());
        track.closing[closes] += rate;
        track.rate += rate;
        track.remaining += cost & !settling;
        for (gauge, horizon) in self.horizons.into_iter().enumerate() {
            if length > horizon {
                track.beyond[gauge] += rate.times(length - horizon);
                track.rate_beyond[gauge] += rate;
                let until = &mut track.reaches_until[gauge];
                *until = (now + (length - horizon).into()).max(*until);
            }
            if kind == Kind::Background {
                let left_of_horizon = i32::from(horizon) - now.phase(BLOCK_TIMEPOINTS);
                let within = left_of_horizon.clamp(0, length.into());
                self.background_committed[gauge] += rate.times(within as u16);
            }
        }
    }

    #[inline(always)]
    pub fn load(&self) -> Load<Lanes<A, N>> {
        let (own, other) = (self.tracks[0].committed(), &self.background_committed);
        Load {
            usage: [self.tracks[0].rate, self.tracks[1].rate],
            committed: [own[0] + other[0], own[1] + other[1], own[2] + other[2]],
        }
    }

    #[inline(always)]
    pub fn advance(&mut self, next: Timepoint) {
        self.tracks[0].advance(next, self.horizons);
        self.tracks[1].advance(next, self.horizons);
    }

    pub fn last_close(&self, lane: usize) -> Timepoint {
        Timepoint(self.last_close.0[lane].into() as i32)
    }

    /// Usage of open windows, from now on.
    pub fn remaining(&self) -> Lanes<A, N> {
        self.tracks[0].remaining + self.tracks[1].remaining
    }

    /// The cost of windows that have yet to open.
    pub fn unopened(&self) -> Lanes<A, N> {
        let usual = (self.tracks.iter())
            .flat_map(|track| track.waiting.values().map(|rate| rate.times(track.usual_length)));
        let others = self.waiting.iter().map(|Reverse((_, length, _, rate))| rate.times(*length));
        usual.chain(others).fold(Lanes::ZERO, |all, cost| all + cost)
    }

    /// Closes a lane's open windows and returns the usage that was left in them.
    #[cold]
    pub fn settle(&mut self, now: Timepoint, lane: usize) -> A {
        let (remaining, last_close) = (self.remaining().0[lane], self.last_close(lane));
        for track in &mut self.tracks {
            (1..=last_close - now).for_each(|ahead| track.closing[now + ahead].0[lane] = A::ZERO);
            let sums = [&mut track.rate, &mut track.remaining].into_iter();
            for sum in sums.chain(&mut track.beyond).chain(&mut track.rate_beyond) {
                sum.0[lane] = A::ZERO;
            }
        }
        self.background_committed.iter_mut().for_each(|sum| sum.0[lane] = A::ZERO);
        self.last_close.0[lane] = last_close.min(now).0.into();
        remaining
    }
}
