//! The hashes that come more than once, without sorting them all.

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use crate::chunks::RUN_ROWS;

/// With this many bins, the hashes of one fit the cache even for ten million rows.
const BINS: usize = 256;

/// Returns, once each, the hashes other than 0 that come more than once.
pub fn repeated(hashes: &[u64]) -> Vec<u64> {
    let binned = |run: &[u64]| {
        let roomy = |_| Vec::with_capacity(run.len() / BINS * 9 / 8);
        let mut bins: [Vec<u64>; BINS] = std::array::from_fn(roomy);
        run.iter()
            .filter(|&&hash| hash != 0)
            .for_each(|&hash| bins[(hash >> 56) as usize].push(hash));
        bins
    };
    let runs: Vec<_> = hashes.par_chunks(RUN_ROWS).map(binned).collect();
    let of_bin = |bin: usize| {
        let mut seen = FxHashSet::default();
        seen.reserve(runs.iter().map(|bins| bins[bin].len()).sum());
        let all = runs.iter().flat_map(|bins| &bins[bin]).copied();
        all.filter(|&hash| !seen.insert(hash)).collect::<FxHashSet<u64>>()
    };
    (0..BINS).into_par_iter().flat_map_iter(of_bin).collect()
}
