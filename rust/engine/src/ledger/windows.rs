//! The smoothing windows of one capacity, as running sums.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::time::BLOCK_TIMEPOINTS;
use crate::{Kind, Timepoint, Units, Window};

/// Longer than any window or horizon.
const CLOSING_RING: usize = 8192;
const WAITING_RING: usize = 256;

/// What the open windows put on one timepoint.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Load {
    /// Per kind.
    pub usage: [Units; 2],
    /// Per gauge.
    pub committed: [Units; 3],
}

fn ring<const SIZE: usize>() -> Box<[Units; SIZE]> {
    vec![0; SIZE].try_into().expect("the size was just given")
}

#[inline(always)]
fn at<const SIZE: usize>(ring: &mut [Units; SIZE], timepoint: Timepoint) -> &mut Units {
    &mut ring[timepoint.0 as usize % SIZE]
}

/// The windows of one kind.
struct Track {
    usual_length: u16,
    /// The rate of windows of the usual length, by the timepoint in which they will open.
    waiting: Box<[Units; WAITING_RING]>,
    /// The rate of open windows, by the first timepoint after them.
    closing: Box<[Units; CLOSING_RING]>,
    open: OpenSums,
}

#[derive(Default)]
struct OpenSums {
    rate: Units,
    /// Usage from now on.
    remaining: Units,
    /// Per gauge, the part of `remaining` past its horizon, and the rate just past it.
    beyond: [Units; 3],
    rate_beyond: [Units; 3],
}

impl Track {
    fn new(usual_length: u16) -> Self {
        Self { usual_length, waiting: ring(), closing: ring(), open: OpenSums::default() }
    }

    #[inline(always)]
    fn committed(&self) -> [Units; 3] {
        self.open.beyond.map(|beyond| self.open.remaining - beyond)
    }

    #[inline(always)]
    fn advance(&mut self, next: Timepoint, horizons: [u16; 3]) {
        let open = &mut self.open;
        open.remaining -= open.rate;
        open.rate -= std::mem::take(at(&mut self.closing, next));
        for (gauge, horizon) in horizons.into_iter().enumerate() {
            // What does not reach past this horizon does not reach past a longer one.
            if open.rate_beyond[gauge] == 0 {
                break;
            }
            open.beyond[gauge] -= open.rate_beyond[gauge];
            open.rate_beyond[gauge] -= *at(&mut self.closing, next + horizon.into());
        }
    }
}

pub(super) struct Windows {
    horizons: [u16; 3],
    tracks: [Track; 2],
    /// Windows of another length, or that open too late for a track's ring.
    waiting: BinaryHeap<Reverse<(Timepoint, u16, Kind, Units)>>,
    /// Background usage per gauge, counted from the start of the current block.
    background_committed: [Units; 3],
    /// The cost of all windows that have opened.
    pub opened: Units,
    /// The first timepoint after every window that is known.
    pub last_close: Timepoint,
}

impl Windows {
    pub fn new(horizons: [u16; 3], usual_lengths: [u16; 2], first: Timepoint) -> Self {
        assert!(horizons.is_sorted() && usize::from(horizons[2]) < CLOSING_RING);
        Self {
            horizons,
            tracks: usual_lengths.map(Track::new),
            waiting: BinaryHeap::new(),
            background_committed: [0; 3],
            opened: 0,
            last_close: first,
        }
    }

    /// Takes note of a window that opens in `next` or later.
    #[inline(always)]
    pub fn book(&mut self, next: Timepoint, kind: Kind, window: Window, rate: Units) {
        debug_assert!(window.opens >= next);
        let track = &mut self.tracks[kind as usize];
        if window.length == track.usual_length && window.opens - next < WAITING_RING as i32 {
            *at(&mut track.waiting, window.opens) += rate;
        } else {
            self.book_unusual(kind, window, rate);
        }
    }

    #[inline(never)]
    fn book_unusual(&mut self, kind: Kind, window: Window, rate: Units) {
        assert!((1..CLOSING_RING).contains(&window.length.into()));
        self.waiting.push(Reverse((window.opens, window.length, kind, rate)));
    }

    /// Opens the windows that are due. While paused, it returns their whole cost instead.
    #[inline(always)]
    pub fn open_due(&mut self, now: Timepoint, paused: bool) -> Units {
        if now.phase(BLOCK_TIMEPOINTS) == 0 {
            self.background_committed = self.tracks[Kind::Background as usize].committed();
        }
        let before = self.opened;
        for kind in [Kind::Interactive, Kind::Background] {
            let track = &mut self.tracks[kind as usize];
            let (rate, length) = (std::mem::take(at(&mut track.waiting, now)), track.usual_length);
            if rate != 0 {
                self.open(now, kind, length, rate, paused);
            }
        }
        if self.waiting.peek().is_some_and(|first| first.0.0 <= now) {
            self.open_unusual(now, paused);
        }
        if paused { self.opened - before } else { 0 }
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
    fn open(&mut self, now: Timepoint, kind: Kind, length: u16, rate: Units, paused: bool) {
        let cost = rate * Units::from(length);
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
                track.open.beyond[gauge] += rate * Units::from(length - horizon);
                track.open.rate_beyond[gauge] += rate;
            }
            if kind == Kind::Background {
                let left_of_horizon = i32::from(horizon) - now.phase(BLOCK_TIMEPOINTS);
                let within = left_of_horizon.clamp(0, length.into());
                self.background_committed[gauge] += rate * Units::from(within);
            }
        }
    }

    #[inline(always)]
    pub fn load(&self) -> Load {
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
    pub fn remaining(&self) -> Units {
        self.tracks.iter().map(|track| track.open.remaining).sum()
    }

    /// The cost of windows that have yet to open.
    pub fn unopened(&self) -> Units {
        let usual = |t: &Track| t.waiting.iter().sum::<Units>() * Units::from(t.usual_length);
        let others =
            self.waiting.iter().map(|Reverse((_, length, _, rate))| rate * Units::from(*length));
        self.tracks.iter().map(usual).chain(others).sum()
    }

    /// Closes every open window and returns the usage that was left in them.
    #[cold]
    pub fn settle(&mut self, now: Timepoint) -> Units {
        let remaining = self.remaining();
        for track in &mut self.tracks {
            (1..=self.last_close - now).for_each(|ahead| *at(&mut track.closing, now + ahead) = 0);
            track.open = OpenSums::default();
        }
        self.background_committed = [0; 3];
        self.last_close = self.last_close.min(now);
        remaining
    }
}
