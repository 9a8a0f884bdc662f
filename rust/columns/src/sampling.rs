//! Which rows of a series are a sample of it, where a table may hold both.

use rustc_hash::FxHashSet;

const MINUTE_MICROS: i64 = 60_000_000;
/// A sampled chart keeps one peak of each such stretch.
const STRETCH_MICROS: i64 = 6 * MINUTE_MICROS;
/// Fewer lone rows than this are more likely what is left between gaps.
const FEWEST_SAMPLES: usize = 4;

/// Returns whether each row, in the file's order, is a sample. `series` tells the series apart.
pub fn sampled(micros: &[i64], series: &[u64]) -> Vec<bool> {
    let mut rows: Vec<usize> = (0..micros.len()).collect();
    rows.sort_by_key(|&row| series[row]);
    let mut is_sample = vec![true; rows.len()];
    let (mut steps, mut long_steps) = (0, 0);
    for own in rows.chunk_by(|&a, &b| series[a] == series[b]) {
        let times: Vec<i64> = own.iter().map(|&row| micros[row]).collect();
        let mut moments = times.clone();
        moments.sort_unstable();
        moments.dedup();
        let full: Vec<i64> = dense(&moments, &in_sparse_run(&moments)).collect();
        steps += full.windows(2).len();
        long_steps += full.windows(2).filter(|pair| !are_close(&pair[0], &pair[1])).count();
        // Where the two overlap, only its neighbours in the file tell a peak from its full twin.
        let is_sparse = in_sparse_run(&times);
        let twins: FxHashSet<i64> = dense(&times, &is_sparse).collect();
        for ((&row, time), is_sparse) in own.iter().zip(&times).zip(is_sparse) {
            is_sample[row] = full.binary_search(time).is_err() || is_sparse && twins.contains(time);
        }
    }
    if long_steps * 2 > steps { vec![true; rows.len()] } else { is_sample }
}

fn are_close(a: &i64, b: &i64) -> bool {
    (a - b).abs() <= MINUTE_MICROS
}

fn dense(times: &[i64], is_sparse: &[bool]) -> impl Iterator<Item = i64> {
    times.iter().zip(is_sparse).filter_map(|(&time, &is_sparse)| (!is_sparse).then_some(time))
}

/// Returns whether each time is one of several in succession that stand alone.
fn in_sparse_run(times: &[i64]) -> Vec<bool> {
    let mut is_lone = Vec::with_capacity(times.len());
    for cluster in times.chunk_by(are_close) {
        // Two peaks may be neighbours, and a peak may touch the end of a full series.
        for stretch in cluster.chunk_by(|a, b| a / STRETCH_MICROS == b / STRETCH_MICROS) {
            is_lone.extend(stretch.iter().map(|_| cluster.len() <= 2 || stretch.len() == 1));
        }
    }
    let runs = is_lone.chunk_by(|a, b| a == b);
    runs.flat_map(|run| run.iter().map(|&is_lone| is_lone && run.len() >= FEWEST_SAMPLES)).collect()
}
