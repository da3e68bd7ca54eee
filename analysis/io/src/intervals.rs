//! From a job's records to the intervals in which it was reading and writing.

use crate::sweep::Interval;
use crate::{Burst, Interface, Job, Record};

/// With more copies of shared records than this, they are laid out once, apart from the others.
const MOST_COPIES: usize = 1 << 21;

/// From the first to the last timestamp of each POSIX record, idle time included.
pub fn raw(job: &Job, side: usize) -> Vec<Interval> {
    let records = job.records.iter().enumerate().filter(|(_, it)| it.interface == Interface::Posix);
    let all = records.map(|(record, it)| {
        let it = &it.sides[side];
        Interval { record, side, start: it.first_s, end: it.last_s, bytes: it.bytes as f64 }
    });
    all.filter(|it| it.bytes > 0.0 && it.end > it.start).collect()
}

/// Each interval keeps its start, and lasts as long as its calls did. Every rank has a copy of a
/// shared record's, and a process's intervals are pushed back until they follow one another.
pub fn shortened(job: &Job, counts: impl Fn(&Record) -> bool) -> Vec<Interval> {
    let (mut own, mut shared) = (Vec::new(), Vec::new());
    for (at, record) in job.records.iter().enumerate().filter(|(_, it)| counts(it)) {
        let list = if record.rank.is_some() { &mut own } else { &mut shared };
        for side in [0, 1] {
            match job.bursts.get(&(at, side)) {
                Some(bursts) => list.extend(bursts.iter().map(|it| of_burst(at, side, it))),
                None => list.extend(interval(at, record, side, job.nprocs)),
            }
        }
    }
    let process = |it: &Interval| job.records[it.record].process;
    own.sort_by_key(process);
    let lanes = || own.chunk_by(|a, b| process(a) == process(b));
    let copied = Some(lanes().count()).filter(|it| it * shared.len() <= MOST_COPIES).unwrap_or(0);
    let copies = |ranks: usize| {
        let part = ranks as f64 / f64::from(job.nprocs);
        let copies = shared.iter().filter(move |_| ranks > 0);
        copies.map(move |it| Interval { bytes: it.bytes * part, ..*it })
    };
    // The ranks that have nothing of their own are all alike, so one stands for them.
    let mut all: Vec<_> = copies((job.nprocs as usize).saturating_sub(copied)).collect();
    push_back(job, &mut all);
    for lane in lanes() {
        let from = all.len();
        all.extend(lane.iter().copied().chain(copies(copied.min(1))));
        push_back(job, &mut all[from..]);
    }
    all.retain(|it| it.end > it.start);
    all
}

fn of_burst(record: usize, side: usize, burst: &Burst) -> Interval {
    let end = burst.last_s.min(burst.first_s + burst.time_s);
    Interval { record, side, start: burst.first_s, end, bytes: burst.bytes as f64 }
}

fn interval(at: usize, record: &Record, side: usize, ranks: u32) -> Option<Interval> {
    let own = &record.sides[side];
    let length = match record.rank {
        Some(_) => own.time_s,
        None => {
            let longest = record.slowest_s(side, ranks).unwrap_or(own.time_s / f64::from(ranks));
            longest.min(own.last_s - own.first_s)
        }
    };
    let (start, bytes) = (own.first_s, own.bytes as f64);
    let interval = Interval { record: at, side, start, end: start + length, bytes };
    (own.is_used() && length > 0.0).then_some(interval)
}

/// When the calls of a run's interval ended. A log's may be pushed past that.
fn last_call(job: &Job, it: &Interval) -> f64 {
    let mut bursts = job.bursts.get(&(it.record, it.side)).into_iter().flatten();
    let burst = bursts.find(|burst| burst.first_s == it.start).map(|burst| burst.last_s);
    let whole = job.records[it.record].sides[it.side].last_s;
    if job.log.is_some() { f64::INFINITY } else { burst.unwrap_or(whole) }
}

fn push_back(job: &Job, lane: &mut [Interval]) {
    const ROUNDING_S: f64 = 1e-6;
    lane.sort_by(|a, b| a.start.total_cmp(&b.start));
    let lasts: Vec<_> = lane.iter().map(|it| last_call(job, it)).collect();
    let (mut free, mut busy_until, mut begun) = (0.0f64, 0.0f64, 0);
    for (at, &last) in lasts.iter().enumerate() {
        while begun <= at || lane.get(begun).is_some_and(|it| it.start <= busy_until) {
            (busy_until, begun) = (busy_until.max(lasts[begun]), begun + 1);
        }
        let it = &mut lane[at];
        let (first, length) = (it.start, it.length().min(last - it.start));
        it.start = first.max(free);
        it.end = it.start + length;
        // One thread's calls fit in before the process's next pause. These overlapped, on several.
        if it.end > busy_until + ROUNDING_S {
            (it.start, it.end) = (first.max(last - length), last);
        }
        free = free.max(it.end);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Side;
    use crate::sweep::sweep;

    /// Of one process that writes files, each in bursts of a first moment, a last and a time.
    fn io_time(files: &[&[[f64; 3]]]) -> f64 {
        let mut job = Job { nprocs: 1, ..Job::default() };
        for (at, bursts) in files.iter().enumerate() {
            let burst =
                |&[first_s, last_s, time_s]: &[f64; 3]| Burst { first_s, last_s, time_s, bytes: 1 };
            let bursts: Vec<_> = bursts.iter().map(burst).collect();
            let written = Side { last_s: bursts[bursts.len() - 1].last_s, ..Side::default() };
            let sides = [Side::default(), written];
            job.records.push(Record { file: at as u64, rank: Some(0), sides, ..Record::default() });
            job.bursts.insert((at, 1), bursts);
        }
        sweep(&shortened(&job, |_| true)).union_s
    }

    #[test]
    fn threads_that_write_together_take_the_time_once() {
        let checkpoints: &[_] = &[[0.0, 1.0, 1.0], [10.0, 11.0, 1.0], [20.0, 21.0, 1.0]];
        assert_eq!(io_time(&[checkpoints; 8]), 3.0);
    }

    #[test]
    fn one_thread_takes_the_time_of_all_its_calls() {
        assert_eq!(io_time(&[&[[0.0, 10.0, 6.0]], &[[1.0, 5.0, 2.0]]]), 8.0);
    }
}
