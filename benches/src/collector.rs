//! The collector's CPU time for one thread's plain stretch. Prints a line of JSON for each case.
//!
//! One thread plays a whole team's parallel loops into real rings, and then collects them.

use anyhow::{Context, Result};
use laggard_collector::Pipeline;
use laggard_dump::ProcessWriter;
use laggard_probe::{Clock, Joins, Options, ThreadRecorder, Zipper, registry};
use laggard_record::Kind;
use rustix::time::{ClockId, clock_gettime};

/// Between two passes. With four or five slots each, that is where a thread wakes the collector.
const LOOPS: u32 = 1800;
const STRETCHES: u32 = 4_000_000;
const SITES: u32 = 8;

fn cpu_ns() -> i64 {
    let now = clock_gettime(ClockId::ThreadCPUTime);
    now.tv_sec * 1_000_000_000 + now.tv_nsec
}

fn play_loop(team: &mut [Box<ThreadRecorder>], site: u64) {
    let (fork, size) = (team[0].fork(site), team.len() as u32);
    for (member, number) in team.iter_mut().zip(0..) {
        member.leave_team();
        member.enter_team(fork, number, size);
        member.begin_workshare(Kind::Loop, site + 1, 1000);
        member.end_workshare();
        member.arrive(0);
    }
    team[0].depart_and_join();
}

fn measure(threads: u32, trace_limit: u64) -> Result<f64> {
    let directory = tempfile::tempdir()?;
    let writer = ProcessWriter::new(directory.path().into(), "job".into(), "process".into(), 0);
    let mut pipeline = Pipeline::new(writer, registry::describe, trace_limit);
    let (mut clock, mut joins, mut zipper) = (Clock::start(), Joins::default(), Zipper::default());
    let team: Option<Vec<_>> = (0..threads).map(|_| laggard_probe::detached_recorder()).collect();
    let (mut team, mut readers) = (team.context("no rings")?, registry::take_readers());
    let passes = STRETCHES / LOOPS / threads;
    let mut spent_ns = 0;
    // The first pass makes the tables, and is not counted.
    for pass in 0..=passes {
        (0..LOOPS).for_each(|at| play_loop(&mut team, u64::from(0x1000 + 16 * (at % SITES))));
        let start_ns = cpu_ns();
        clock.calibrate();
        pipeline.drain(&mut readers, clock.now_ns(), &clock, &mut joins, &mut zipper);
        spent_ns += if pass > 0 { cpu_ns() - start_ns } else { 0 };
    }
    anyhow::ensure!(readers.iter().all(|reader| reader.dropped() == 0), "records were dropped");
    Ok(spent_ns as f64 / f64::from(passes * LOOPS * threads))
}

fn measure_all() -> Result<()> {
    for (mode, trace_limit) in [("summary", 0), ("trace", u64::MAX)] {
        for threads in [2, 4, 16, 64, 256] {
            let ns = measure(threads, trace_limit)?;
            println!(r#"{{"threads":{threads},"mode":"{mode}","ns":{ns:.2}}}"#);
        }
    }
    Ok(())
}

fn main() -> Result<()> {
    laggard_probe::enable(Options {
        counter: laggard_probe::counter_is_usable(None),
        wait_when_full: false,
        budget: None,
        joins_samples: false,
        on_new_thread: || {},
    });
    // Recorders made on the main thread would all take its timeline.
    std::thread::spawn(measure_all).join().expect("it does not panic")
}
