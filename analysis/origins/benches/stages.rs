//! The stages' time for a call, on a ring in memory: `cargo bench -p laggard-origins`.

use std::time::{Duration, Instant};

use criterion::{BatchSize, BenchmarkId, Criterion, Throughput};
use laggard_analysts::Analyst;
use laggard_origins::{Call, Clock, End, Engine, Window, Windows};
use laggard_record::Operation;

static ALONE: Analyst = Analyst::alone();
const CALLS: u32 = 1 << 17;

/// Each round takes 1,000 ns, of which a rank works for 500 and some noise.
fn ring(ranks: u32) -> Vec<std::vec::IntoIter<Call>> {
    let call = |operation, peer, enter, exit| {
        let ends = [End { operation, peer: Some(peer % ranks), ..End::default() }].into();
        Call { site: operation as u32, enter, exit, ends, ..Call::default() }
    };
    let round = |rank: u32, round: u32| {
        let (start, noise) =
            (i64::from(round) * 1000, (rank ^ round).wrapping_mul(0x9e37_79b9) >> 24);
        let sent = start + 500 + i64::from(noise);
        [
            call(Operation::Send, rank + 1, sent, sent + 10),
            call(Operation::Receive, rank + ranks - 1, sent + 20, start + 1000),
        ]
    };
    let calls = |rank| (0..CALLS / ranks / 2).flat_map(|at| round(rank, at)).collect::<Vec<_>>();
    (0..ranks).map(|rank| calls(rank).into_iter()).collect()
}

fn windows(mut sources: Vec<std::vec::IntoIter<Call>>) -> Vec<Window> {
    let mut windows = Windows::new(ALONE.blocks(sources.len() as u32));
    std::iter::from_fn(|| windows.next(&ALONE, &mut sources).ok()?).collect()
}

fn time_in(stage: &str, windows: &[Window], ranks: u32) -> Duration {
    let mut engine = Engine::new(&ALONE, vec![Clock::default(); ranks as usize]);
    let mut spent = Duration::ZERO;
    for window in windows {
        let mut start = Instant::now();
        let note = |ended: &str| {
            if ended == stage {
                spent += start.elapsed();
            }
            start = Instant::now();
        };
        engine.add_by_stages(&ALONE, window, note).expect("it has no peer to lose");
    }
    spent
}

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    let mut group = criterion.benchmark_group("ring");
    group.throughput(Throughput::Elements(CALLS.into()));
    for ranks in [2, 64, 1024] {
        group.bench_function(BenchmarkId::new("number", ranks), |bencher| {
            bencher.iter_batched(|| ring(ranks), windows, BatchSize::LargeInput);
        });
        let numbered = windows(ring(ranks));
        for stage in ["join", "baseline", "propagate", "ledger"] {
            group.bench_function(BenchmarkId::new(stage, ranks), |bencher| {
                bencher.iter_custom(|turns| {
                    (0..turns).map(|_| time_in(stage, &numbered, ranks)).sum()
                });
            });
        }
    }
    group.finish();
}
