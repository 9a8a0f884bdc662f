//! The highest load of overlapping work, where each operation uses its cost evenly as it runs.

use rayon::prelude::*;

/// An operation's run, in microseconds. It must end after it starts.
#[derive(Clone, Copy, Debug)]
pub struct Running {
    pub start: i64,
    pub end: i64,
    pub cu_seconds: f64,
    /// How many operations share the cost.
    pub count: i64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Peak {
    pub operations: i64,
    pub cu_seconds: f64,
    pub cu: f64,
    /// When it is first reached.
    pub at_micros: i64,
    /// The least by which the worst operation or stretch of work would end later at the limit.
    pub extra_seconds: f64,
}

/// The peak of each group, which comes with its limit in CU.
pub fn peaks(groups: Vec<(Vec<Running>, f64)>) -> Vec<Peak> {
    groups.into_par_iter().map(|(work, limit_cu)| peak(work, limit_cu)).collect()
}

fn peak(mut work: Vec<Running>, limit_cu: f64) -> Peak {
    let seconds = |start: i64, end: i64| (end - start) as f64 / 1e6;
    let cu = |each: &Running| each.cu_seconds / seconds(each.start, each.end);
    work.par_sort_by_key(|each| each.start);
    let mut ends: Vec<(i64, f64)> = work.iter().map(|each| (each.end, cu(each))).collect();
    ends.par_sort_by_key(|&(end, _)| end);

    let mut highest = Peak { cu: -1.0, ..Peak::default() };
    let (mut ended, mut level) = (0, 0.0);
    let mut stretch = Running { start: 0, end: 0, cu_seconds: 0.0, count: 1 };
    let close = |stretch: &Running, highest: &mut Peak| {
        let extra = stretch.cu_seconds / stretch.count as f64 / limit_cu
            - seconds(stretch.start, stretch.end);
        highest.extra_seconds = highest.extra_seconds.max(extra);
    };
    for (started, each) in work.iter().enumerate() {
        while ends[ended].0 <= each.start {
            level -= ends[ended].1;
            ended += 1;
        }
        if ended == started {
            // Nothing runs, so rounding errors end here.
            level = 0.0;
            close(&stretch, &mut highest);
            stretch = Running { cu_seconds: 0.0, count: 1, ..*each };
        }
        close(each, &mut highest);
        highest.operations += each.count;
        highest.cu_seconds += each.cu_seconds;
        level += cu(each);
        stretch.end = stretch.end.max(each.end);
        stretch.cu_seconds += each.cu_seconds;
        if level > highest.cu {
            (highest.cu, highest.at_micros) = (level, each.start);
        }
    }
    close(&stretch, &mut highest);
    highest
}
