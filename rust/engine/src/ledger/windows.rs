//! The smoothing windows of one capacity, as running sums.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::time::BLOCK_TIMEPOINTS;
use crate::{Amount, Kind, Timepoint, Window};

/// Longer than any window or horizon.
const CLOSING_RING: usize = 8192;
const WAITING_RING: usize = 256;

/// What the open windows put on one timepoint.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Load<A> {
    /// Per kind.
    pub usage: [A; 2],
    /// Per gauge.
    pub committed: [A; 3],
}

fn ring<A: Amount, const SIZE: usize>() -> Box<[A; SIZE]> {
    vec![A::ZERO; SIZE].try_into().expect("the size was just given")
}

#[inline(always)]
fn at<A, const SIZE: usize>(ring: &mut [A; SIZE], timepoint: Timepoint) -> &mut A {
    &mut ring[timepoint.0 as usize % SIZE]
}

/// The windows of one kind.
struct Track<A> {
    usual_length: u16,
    /// The rate of windows of the usual length, by the timepoint in which they will open.
    waiting: Box<[A; WAITING_RING]>,
    /// The rate of open windows, by the first timepoint after them.
    closing: Box<[A; CLOSING_RING]>,
    open: OpenSums<A>,
}

#[derive(Default)]
struct OpenSums<A> {
    rate: A,
    /// Usage from now on.
    remaining: A,
    /// Per gauge, the part of `remaining` past its horizon, and the rate just past it.
    beyond: [A; 3],
    rate_beyond: [A; 3],
}

impl<A: Amount> Track<A> {
    fn new(usual_length: u16) -> Self {
        Self { usual_length, waiting: ring(), closing: ring(), open: OpenSums::default() }
    }

    #[inline(always)]
    fn committed(&self) -> [A; 3] {
        self.open.beyond.map(|beyond| self.open.remaining - beyond)
    }

    #[inline(always)]
    fn advance(&mut self, next: Timepoint, horizons: [u16; 3]) {
        let open = &mut self.open;
        open.remaining -= open.rate;
        open.rate -= std::mem::take(at(&mut self.closing, next));
        for (gauge, horizon) in horizons.into_iter().enumerate() {
            // What does not reach past this horizon does not reach past a longer one.
            if open.rate_beyond[gauge] == A::ZERO {
                break;
            }
            open.beyond[gauge] -= open.rate_beyond[gauge];
            open.rate_beyond[gauge] -= *at(&mut self.closing, next + horizon.into());
        }
    }
}

pub(super) struct Windows<A> {
    horizons: [u16; 3],
    tracks: [Track<A>; 2],
    /// Windows of another length, or that open too late for a track's ring.
    waiting: BinaryHeap<Reverse<(Timepoint, u16, Kind, A)>>,
    /// Background usage per gauge, counted from the start of the current block.
    background_committed: [A; 3],
    /// The cost of all windows that have opened.
    pub opened: A,
    /// The first timepoint after every window that is known.
    pub last_close: Timepoint,
}

impl<A: Amount> Windows<A> {
    pub fn new(horizons: [u16; 3], usual_lengths: [u16; 2], first: Timepoint) -> Self {
        assert!(horizons.is_sorted() && usize::from(horizons[2]) < CLOSING_RING);
        Self {
            horizons,
            tracks: usual_lengths.map(Track::new),
            waiting: BinaryHeap::new(),
            background_committed: [A::ZERO; 3],
            opened: A::ZERO,
            last_close: first,
        }
    }

    /// Takes note of a window that opens in `next` or later.
    #[inline(always)]
    pub fn book(&mut self, next: Timepoint, kind: Kind, window: Window, rate: A) {
        debug_assert!(window.opens >= next);
        let track = &mut self.tracks[kind as usize];
        if window.length == track.usual_length && window.opens - next < WAITING_RING as i32 {
            *at(&mut track.waiting, window.opens) += rate;
        } else {
            self.book_unusual(kind, window, rate);
        }
    }

    #[inline(never)]
    fn book_unusual(&mut self, kind: Kind, window: Window, rate: A) {
        assert!((1..CLOSING_RING).contains(&window.length.into()));
        self.waiting.push(Reverse((window.opens, window.length, kind, rate)));
    }

    /// Opens the windows that are due. While paused, it returns their whole cost instead.
    #[inline(always)]
    pub fn open_due(&mut self, now: Timepoint, paused: bool) -> A {
        if now.phase(BLOCK_TIMEPOINTS) == 0 {
            self.background_committed = self.tracks[Kind::Background as usize].committed();
        }
        let before = self.opened;
        for kind in [Kind::Interactive, Kind::Background] {
            let track = &mut self.tracks[kind as usize];
            let (rate, length) = (std::mem::take(at(&mut track.waiting, now)), track.usual_length);
            if rate != A::ZERO {
                self.open(now, kind, length, rate, paused);
            }
        }
        if self.waiting.peek().is_some_and(|first| first.0.0 <= now) {
            self.open_unusual(now, paused);
        }
        if paused { self.opened - before } else { A::ZERO }
    }

    #[inline(never)]
    fn open_unusual(&mut self, now: Timepoint, paused: bool) {
        while let Some(&Reverse((opens, length, kind, rate))) = self.waiting.peek()
            && opens <= now
        {
            self.waiting.pop();
            self.open(now, kind, length, rate, paused);
        }
    }

    #[inline(always)]
    fn open(&mut self, now: Timepoint, kind: Kind, length: u16, rate: A, paused: bool) {
        let cost = rate * A::from(length);
        self.opened += cost;
        if paused {
            return;
        }
        let (track, closes) = (&mut self.tracks[kind as usize], now + length.into());
        self.last_close = self.last_close.max(closes);
        *at(&mut track.closing, closes) += rate;
        track.open.rate += rate;
        track.open.remaining += cost;
        for (gauge, horizon) in self.horizons.into_iter().enumerate() {
            if length > horizon {
                track.open.beyond[gauge] += rate * A::from(length - horizon);
                track.open.rate_beyond[gauge] += rate;
            }
            if kind == Kind::Background {
                let left_of_horizon = i32::from(horizon) - now.phase(BLOCK_TIMEPOINTS);
                let within = left_of_horizon.clamp(0, length.into());
                self.background_committed[gauge] += rate * A::from(within as u16);
            }
        }
    }

    #[inline(always)]
    pub fn load(&self) -> Load<A> {
        let interactive = self.tracks[Kind::Interactive as usize].committed();
        Load {
            usage: self.tracks.each_ref().map(|track| track.open.rate),
            committed: [0, 1, 2].map(|gauge| interactive[gauge] + self.background_committed[gauge]),
        }
    }

    #[inline(always)]
    pub fn advance(&mut self, next: Timepoint) {
        self.tracks[0].advance(next, self.horizons);
        self.tracks[1].advance(next, self.horizons);
    }

    /// Usage of open windows, from now on.
    pub fn remaining(&self) -> A {
        self.tracks[0].open.remaining + self.tracks[1].open.remaining
    }

    /// The cost of windows that have yet to open.
    pub fn unopened(&self) -> A {
        let usual = |t: &Track<A>| {
            t.waiting.iter().copied().fold(A::ZERO, A::add) * A::from(t.usual_length)
        };
        let others =
            self.waiting.iter().map(|Reverse((_, length, _, rate))| *rate * A::from(*length));
        self.tracks.iter().map(usual).chain(others).fold(A::ZERO, A::add)
    }

    /// Closes every open window and returns the usage that was left in them.
    #[cold]
    pub fn settle(&mut self, now: Timepoint) -> A {
        let remaining = self.remaining();
        for track in &mut self.tracks {
            (1..=self.last_close - now)
                .for_each(|ahead| *at(&mut track.closing, now + ahead) = A::ZERO);
            track.open = OpenSums::default();
        }
        self.background_committed = [A::ZERO; 3];
        self.last_close = self.last_close.min(now);
        remaining
    }
}
