//! One process's marks, as checkpoints, flushes, restarts, and the stops that they make up.

use std::collections::{BTreeMap, BTreeSet};

use laggard_dump::tables::Checkpoint;

/// Checkpoints of different levels are one stop if less than this part of an interval lies between.
const ADJACENT: u64 = 5;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sort {
    Checkpoint,
    Flush,
    Restart,
    /// A pause in computing, at the highest level that the program waits for.
    Stop,
    /// A checkpoint for the background that came with none of a lower level.
    LoneCopy,
}

#[derive(Clone, Copy)]
pub struct Mark {
    pub start_ns: u64,
    pub end_ns: u64,
    pub bytes: u64,
}

/// By level and sort, in order of time.
pub type Marks = BTreeMap<(u32, Sort), Vec<Mark>>;

/// `copied` are the levels that any process has called durable.
pub fn of(mut rows: Vec<Checkpoint>, copied: &BTreeSet<u32>) -> Marks {
    let end_ns = |it: &Checkpoint| it.start_ns.saturating_add(it.duration_ns);
    rows.sort_by_key(|it| (it.start_ns, end_ns(it)));
    let mut marks = Marks::new();
    for row in rows {
        let sort = match &*row.kind {
            "checkpoint" => Sort::Checkpoint,
            "flush" => Sort::Flush,
            _ => Sort::Restart,
        };
        let new =
            Mark { start_ns: row.start_ns, end_ns: end_ns(&row), bytes: row.bytes.unwrap_or(0) };
        let list = marks.entry((row.level, sort)).or_default();
        // Threads that write side by side make one checkpoint.
        match list.last_mut().filter(|it| sort != Sort::Flush && new.start_ns < it.end_ns) {
            Some(it) => {
                (it.end_ns, it.bytes) =
                    (it.end_ns.max(new.end_ns), it.bytes.saturating_add(new.bytes))
            }
            None => list.push(new),
        }
    }
    pair_flushes(&mut marks);
    add_stops(&mut marks, copied);
    marks
}

/// If each checkpoint was called durable, that was in order, even if the next had ended by then.
fn pair_flushes(marks: &mut Marks) {
    let levels: Vec<u32> = marks.keys().filter(|it| it.1 == Sort::Flush).map(|it| it.0).collect();
    for level in levels {
        let written = marks.get(&(level, Sort::Checkpoint)).cloned().unwrap_or_default();
        let flushes = marks.entry((level, Sort::Flush)).or_default();
        if flushes.len() == written.len() {
            flushes.iter_mut().zip(written).for_each(|(it, own)| it.start_ns = own.end_ns);
        }
    }
}

fn add_stops(marks: &mut Marks, copied: &BTreeSet<u32>) {
    let written = marks.iter().filter(|(key, _)| key.1 == Sort::Checkpoint);
    let mut all: Vec<(u32, Mark)> =
        written.flat_map(|(key, list)| list.iter().map(|it| (key.0, *it))).collect();
    let lowest = all.first().map(|it| it.0);
    all.sort_by_key(|(_, it)| it.start_ns);
    let mut reached_ns = all.first().map_or(0, |(_, it)| it.start_ns);
    let gap = |(_, it): &(u32, Mark)| {
        let gap_ns = it.start_ns.saturating_sub(reached_ns);
        reached_ns = reached_ns.max(it.end_ns);
        gap_ns
    };
    let gaps: Vec<u64> = all.iter().map(gap).collect();
    let mut sorted = gaps.clone();
    sorted.sort_unstable();
    // Most gaps may lie within stops, and the longest may be a pause of another sort.
    let interval_ns = sorted.get(sorted.len() * 3 / 4).copied().unwrap_or(0);
    let mut stops: Vec<Vec<(u32, Mark)>> = Vec::new();
    for (it, gap_ns) in all.into_iter().zip(gaps) {
        let is_near = gap_ns <= interval_ns / ADJACENT;
        match stops.last_mut().filter(|stop| is_near && stop.iter().all(|other| other.0 != it.0)) {
            Some(stop) => stop.push(it),
            None => stops.push(vec![it]),
        }
    }
    for stop in stops {
        let is_waited_for = |it: &(u32, Mark)| Some(it.0) == lowest || !copied.contains(&it.0);
        let join = |(level, whole): (u32, Mark), (other, next): (u32, Mark)| {
            (level.max(other), Mark { end_ns: whole.end_ns.max(next.end_ns), ..whole })
        };
        let (key, mark) = match stop.iter().copied().filter(is_waited_for).reduce(join) {
            Some((level, whole)) => ((level, Sort::Stop), whole),
            None => ((stop[0].0, Sort::LoneCopy), stop[0].1),
        };
        marks.entry(key).or_default().push(mark);
    }
}
