//! The hashes that come more than once, by radix partitioning, without sorting them all.

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use crate::ids::NO_ID;

/// With this many bins, the hashes of one fit the cache even for ten million rows.
const BINS: usize = 256;
const RUN_ROWS: usize = 1 << 18;
/// A filter this much larger than its bin lets about one hash in 30 through by chance.
const BITS_PER_HASH: usize = 16;

/// Returns, in order, the rows whose hash comes more than once. Rows count through the chunks.
pub fn repeated_rows(chunks: &[&[u64]]) -> Vec<i64> {
    let mut first = 0;
    let runs: Vec<(usize, &[u64])> = (chunks.iter().flat_map(|chunk| chunk.chunks(RUN_ROWS)))
        .map(|run| {
            first += run.len();
            (first - run.len(), run)
        })
        .collect();
    let repeated = repeated(&runs);
    if repeated.is_empty() {
        return Vec::new();
    }
    let rows_of = |&(first, run): &(usize, &[u64])| {
        let rows = (first as i64..).zip(run);
        rows.filter(|(_, hash)| repeated.contains(hash)).map(|(row, _)| row).collect::<Vec<_>>()
    };
    runs.par_iter().flat_map_iter(rows_of).collect()
}

fn repeated(runs: &[(usize, &[u64])]) -> FxHashSet<u64> {
    let binned = |&(_, run): &(usize, &[u64])| {
        let roomy = |_| Vec::with_capacity(run.len() / BINS * 9 / 8);
        let mut bins: [Vec<u64>; BINS] = std::array::from_fn(roomy);
        for &hash in run.iter().filter(|&&hash| hash != NO_ID) {
            bins[(hash >> 56) as usize].push(hash);
        }
        bins
    };
    let runs: Vec<_> = runs.par_iter().map(binned).collect();
    let of_bin =
        |bin: usize| repeated_in(&runs.iter().map(|bins| &bins[bin][..]).collect::<Vec<_>>());
    (0..BINS).into_par_iter().flat_map_iter(of_bin).collect()
}

/// A one-hash Bloom filter rules out most hashes, three times as fast as a set holds them.
fn repeated_in(parts: &[&[u64]]) -> Vec<u64> {
    let count: usize = parts.iter().map(|part| part.len()).sum();
    let words = (count * BITS_PER_HASH / 64).next_power_of_two();
    let place = |hash: u64| ((hash >> 6) as usize & (words - 1), 1_u64 << (hash & 63));
    // For each bit, whether it was set once, and whether twice.
    let mut filter = vec![[0_u64; 2]; words];
    for part in parts {
        for &hash in *part {
            let (word, bit) = place(hash);
            let [once, twice] = filter[word];
            filter[word] = [once | bit, twice | (once & bit)];
        }
    }
    let (mut suspects, mut kept) = (vec![0; count + 1], 0);
    for part in parts {
        for &hash in *part {
            let (word, bit) = place(hash);
            suspects[kept] = hash;
            kept += usize::from(filter[word][1] & bit != 0);
        }
    }
    let mut seen = FxHashSet::with_capacity_and_hasher(kept, Default::default());
    suspects[..kept].iter().copied().filter(|&hash| !seen.insert(hash)).collect()
}
