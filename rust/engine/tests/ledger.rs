//! Seeded properties of the fold and the ledger together.

use std::sync::Arc;

use fabcore_engine::*;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const RULES: Rules = Rules {
    interactive_window: 10,
    background_window: 2880,
    horizons: [20, 120, 2880],
    throttle_pct: 100.0,
    delay_seconds: 20,
    check_period: 10,
    rolling_period: 2880,
    longest_tail: 7 * 2880,
};
const SMOOTHING: Smoothing = Smoothing {
    rules: RULES,
    limits: Limits {
        latest_seconds: 7_258_118_400,
        span_seconds: 5 * 366 * 86_400,
        cu_seconds: 1e12,
        window_seconds: 2 * 86_400,
        delay_seconds: 1e9,
        count: u32::MAX as i64,
    },
    as_recorded: false,
    interactive_window: None,
    growth_pct: 0.0,
    keep_ends: false,
};
const FIRST_MILLIS: i64 = 1_772_409_600_000;

#[derive(Clone, Copy, Debug)]
struct Row {
    start: i64,
    end: i64,
    milli: u64,
    background: bool,
}

fn rows() -> impl Strategy<Value = Vec<Row>> {
    let millis = prop_oneof![0..45_000i64, 0..9_000_000i64];
    // The dearest rows overflow their slots.
    let milli = prop_oneof![400 => 0..200_000u64, 1 => (1u64 << 39)..(1 << 41)];
    let row = (0..20_000_000i64, millis, milli, any::<bool>()).prop_map(
        |(at, millis, milli, background)| Row {
            start: FIRST_MILLIS + at,
            end: FIRST_MILLIS + at + millis,
            milli,
            background,
        },
    );
    prop::collection::vec(row, 1..1500)
}

fn classes() -> [Class; 2] {
    [Kind::Interactive, Kind::Background].map(|kind| Class {
        kind,
        admitted_as: kind,
        category: Some(kind as u32),
        on_demand_multiplier_pct: 130,
        ..Default::default()
    })
}

/// `with_count` adds a column that changes nothing, but takes rows off the four-column loop.
fn with_batch<T>(rows: &[Row], with_count: bool, work: impl FnOnce(Batch) -> T) -> T {
    let (start, end): (Vec<_>, Vec<_>) = rows.iter().map(|row| (row.start, row.end)).unzip();
    let cu_seconds: Vec<_> = rows.iter().map(|row| row.milli as f64 / 1000.0).collect();
    let profile: Vec<_> = rows.iter().map(|row| u8::from(row.background)).collect();
    let count = vec![1; rows.len()];
    work(Batch {
        ticks_per_second: 1000,
        start: &start,
        end: &end,
        cu_seconds: &cu_seconds,
        profile: Codes::Narrow(&profile),
        class_of: &[Some(0), Some(1)],
        classes: &classes(),
        capacity: None,
        ledger_of: &[0],
        first_start: None,
        delay_seconds: None,
        filled_seconds: None,
        smoothing: None,
        count: with_count.then_some(&count),
    })
}

fn fold(
    batches: &[&[Row]],
    smoothing: Smoothing,
    with_count: bool,
) -> Result<Arc<Cells>, BadInput> {
    let (mut fold, cancel) = (Fold::new(smoothing), Cancel::new(false));
    for rows in batches {
        with_batch(rows, with_count, |batch| fold.add(&[batch], &cancel))?;
    }
    Ok(Arc::new(fold.finish(&classes(), &cancel)?.remove(0).unwrap()))
}

fn setup(cu: u32) -> Setup {
    let at = |minutes: i64| Timepoint::holding((FIRST_MILLIS + minutes * 60_000) * 1000);
    let changes =
        [(0, Action::OverageThreshold(units(7200.0))), (200, Action::Pause), (230, Action::Resume)];
    let changes = changes.map(|(minutes, action)| Change { at: at(minutes), action }).into();
    Setup { cu, changes, ..Default::default() }
}

fn setups() -> impl Strategy<Value = Setup> {
    let action = prop_oneof![
        prop::sample::select(vec![0, 2, 8, 64]).prop_map(|cu| Action::Resize { cu }),
        Just(Action::Pause),
        Just(Action::Resume),
        (0.0..9e4).prop_map(|cu_seconds| Action::OverageThreshold(units(cu_seconds))),
    ];
    let first = Timepoint::holding(FIRST_MILLIS * 1000);
    let changes = prop::collection::vec((0..1200, action), 0..6);
    (0..4u32, changes, any::<[bool; 4]>(), 0..30).prop_map(move |(size, mut changes, has, wait)| {
        changes.sort_by_key(|(at, _)| *at);
        let (cu, limit) = (2 << size, has[3].then_some(units(5000.0)));
        Setup {
            cu,
            changes: changes
                .into_iter()
                .map(|(at, action)| Change { at: first + at, action })
                .collect(),
            surge: has[0].then_some(Surge { rejection_pct: 20.0, recovery_pct: 15.0 }),
            on_demand: has[1]
                .then_some(OnDemand { category: size % 2, limit })
                .into_iter()
                .collect(),
            autoscale: has[2].then_some(Autoscale {
                min_cu: cu,
                max_cu: 64,
                up_above_pct: 80.0,
                up_after: wait,
                down_below_pct: 30.0,
                down_after: 2 * wait,
                cooldown: wait,
                lag: wait / 4,
            }),
            ..Default::default()
        }
    })
}

fn ledger(cells: Arc<Cells>, cu: u32) -> Ledger {
    Ledger::new(cells, &setup(cu), &RULES, Detail::Timeline)
}

fn run(batches: &[&[Row]], smoothing: Smoothing, with_count: bool, threads: usize) -> Run {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
    let cells = pool.install(|| fold(batches, smoothing, with_count)).unwrap();
    sweep(&cells, &[&setup(2)], &RULES, Detail::Timeline, &Cancel::new(false)).remove(0)
}

fn same(one: &Run, other: &Run) -> bool {
    (&one.totals, &one.timeline, &one.episodes) == (&other.totals, &other.timeline, &other.episodes)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48,
        rng_seed: RngSeed::Fixed(2880),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn order_batches_and_threads_change_nothing(rows in rows(), threads in 2..9usize) {
        let mut sorted = rows.clone();
        sorted.sort_by_key(|row| row.start);
        let (head, tail) = rows.split_at(rows.len() / 3);
        let expected = run(&[&sorted], SMOOTHING, false, 1);
        prop_assert!(same(&expected, &run(&[tail, head], SMOOTHING, false, threads)));
    }

    #[test]
    fn the_three_ways_into_a_cell_agree(rows in rows()) {
        let plain = run(&[&rows], SMOOTHING, false, 2);
        prop_assert!(same(&plain, &run(&[&rows], SMOOTHING, true, 2)));
        let without_slots = Smoothing { keep_ends: true, ..SMOOTHING };
        prop_assert!(same(&plain, &run(&[&rows], without_slots, false, 2)));
    }

    #[test]
    fn lanes_give_the_totals_of_single_replays(rows in rows(), setups in prop::collection::vec(setups(), 2..11)) {
        let smoothing = Smoothing { keep_ends: true, ..SMOOTHING };
        let (cells, cancel) = (fold(&[&rows], smoothing, false).unwrap(), Cancel::new(false));
        let together = sweep(&cells, &setups.iter().collect::<Vec<_>>(), &RULES, Detail::Totals, &cancel);
        for (setup, run) in setups.iter().zip(together) {
            let alone = Ledger::<Units>::new(cells.clone(), setup, &RULES, Detail::Timeline).finish(&cancel);
            prop_assert_eq!((run.totals, run.resizes), (alone.totals, alone.resizes));
        }
    }

    #[test]
    fn drawn_cells_replay_like_rows_that_were_moved_and_scaled(rows in rows(), days in 1..9i32) {
        let cells = fold(&[&rows], SMOOTHING, false).unwrap();
        let first = Timepoint::holding(FIRST_MILLIS * 1000);
        let stretch = |source| Stretch { source, shift: days * 2880, scale: [2.0, 1.0] };
        let drawn = cells.drawn(&[stretch(first..first + 333), stretch(first + 333..first + 999)]);
        let later = i64::from(days) * 86_400_000;
        let moved = |row: &Row| Row { start: row.start + later, end: row.end + later, milli: row.milli << u8::from(!row.background), ..*row };
        let moved = fold(&[&rows.iter().map(moved).collect::<Vec<_>>()], SMOOTHING, false).unwrap();
        let [drawn, moved] = [Arc::new(drawn), moved].map(|cells| ledger(cells, 64).finish(&Cancel::new(false)).totals);
        prop_assert_eq!((drawn.admitted, drawn.delayed, drawn.rejected), (moved.admitted, moved.delayed, moved.rejected));
    }

    #[test]
    fn narrow_and_wide_integers_agree(rows in rows()) {
        let wide = ledger(fold(&[&rows], SMOOTHING, false).unwrap(), 2).finish(&Cancel::new(false));
        prop_assert!(same(&wide, &run(&[&rows], SMOOTHING, false, 2)));
    }

    #[test]
    fn the_admitted_cost_is_exactly_that_of_the_admitted_rows(rows in rows(), window in 10..=128u16) {
        let smoothing = Smoothing { interactive_window: Some(window), ..SMOOTHING };
        let run = run(&[&rows], smoothing, false, 2);
        let traces = with_batch(&rows, false, |batch| trace(batch, smoothing, &[Some(&run)])).unwrap();
        let admitted = traces.iter().filter(|row| !matches!(row.verdict, Some(Verdict::Rejected(_))));
        prop_assert_eq!(admitted.clone().count() as u64, run.totals.operations - run.totals.rejected);
        prop_assert_eq!(admitted.map(|row| Units::from(row.milli) * 2880).sum::<Units>(), run.totals.admitted);
    }

    #[test]
    fn work_added_on_the_way_counts_like_work_in_the_cells(rows in rows()) {
        let rows: Vec<_> = rows.into_iter().map(|row| Row { background: true, ..row }).collect();
        let (cells, cancel) = (fold(&[&rows], SMOOTHING, false).unwrap(), Cancel::new(false));
        let mut stepped = ledger(Arc::new(Cells::idle(cells.span, [10, 2880])), 2);
        let mut in_order = rows.clone();
        in_order.sort_by_key(|row| row.start);
        for row in in_order {
            stepped.advance_to(Timepoint::holding(row.start * 1000) + 1, &cancel);
            if stepped.verdict(&classes()[1]) == Verdict::Ran {
                let window = Window::usual(&RULES, Kind::Background, Timepoint::holding(row.end * 1000));
                stepped.add(Kind::Background, window, Units::from(row.milli) * 2880);
            }
        }
        prop_assert!(stepped.finish(&cancel).timeline == ledger(cells, 2).finish(&cancel).timeline);
    }

    #[test]
    fn any_times_give_a_result_or_an_error(start in any::<i64>(), end in any::<i64>(), shift in 0..64u32) {
        let good = Row { start: FIRST_MILLIS, end: FIRST_MILLIS, milli: 1, background: false };
        let wild = Row { start: start >> shift, end: end >> shift, ..good };
        let valid = 0 <= wild.start && wild.start <= wild.end && wild.end < SMOOTHING.limits.latest_seconds * 1000;
        let error = fold(&[&[good, good, wild]], SMOOTHING, false).err();
        prop_assert_eq!(error == Some(BadInput::Row(2)), !valid);
    }
}
