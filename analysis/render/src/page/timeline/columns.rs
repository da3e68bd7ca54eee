//! Events, messages and spans as columns of small numbers, which compress well and parse quickly.

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::event::Event;
use super::spans::Span;
use crate::page::rounded;

/// By lane, and then by step. A column whose name ends in `_by` holds differences from the row
/// before; `awaited` and messages hold rows.
#[derive(Default, Serialize)]
pub struct Events {
    lane_by: Vec<i64>,
    step_by: Vec<i64>,
    kind: Vec<u8>,
    name: Vec<u32>,
    site: Vec<u32>,
    /// From the exit in the row before to the start, from that to the entry, and on to the exit.
    gap: Vec<i64>,
    stretch: Vec<u64>,
    inside: Vec<u64>,
    /// The part of the stretch that is not work.
    idle: Vec<u64>,
    /// The rows whose work is unknown, since calls were dropped.
    with_gaps: Vec<i64>,
    /// In thousandths of the stretch.
    causes: [Vec<u16>; 5],
    lateness: Vec<u64>,
    exit_lateness: Vec<u64>,
    own: Vec<u64>,
    /// Less the event's own row. 0 if it did not wait, or its partner is not kept.
    awaited: Vec<i64>,
    wait: Vec<u64>,
    send_by: Vec<i64>,
    /// Less the send's row.
    receive: Vec<i64>,
}

fn differences(values: impl Iterator<Item = i64>) -> Vec<i64> {
    values.scan(0, |last, value| Some(value.wrapping_sub(std::mem::replace(last, value)))).collect()
}

fn column<T, V>(rows: &[T], value: impl FnMut(&T) -> V) -> Vec<V> {
    rows.iter().map(value).collect()
}

impl Events {
    /// Also gives each event's row, by id.
    pub fn new(mut events: Vec<Event>, messages: &[(u64, u64)]) -> (Self, FxHashMap<u64, i64>) {
        events.sort_unstable_by_key(|it| (it.lane, it.step, it.start));
        let rows: FxHashMap<u64, i64> = events.iter().map(|it| it.id).zip(0..).collect();
        let mut messages: Vec<_> = messages
            .iter()
            .filter_map(|(from, to)| Some((*rows.get(from)?, *rows.get(to)?)))
            .collect();
        messages.sort_unstable();
        messages.dedup();
        let (stretch, mut left) = (|it: &Event| it.enter.abs_diff(it.start), 0);
        let share = |it: &Event, at: usize| {
            (1000.0 * it.causes_ns[at] as f64 / stretch(it).max(1) as f64).round().min(1000.0)
                as u16
        };
        let awaited = |it: &Event| Some(rows.get(&it.awaited?.0)? - rows[&it.id]);
        let columns = Self {
            lane_by: differences(events.iter().map(|it| it.lane.into())),
            step_by: differences(events.iter().map(|it| it.step as i64)),
            kind: column(&events, |it| it.kind as u8),
            name: column(&events, |it| it.name),
            site: column(&events, |it| it.site),
            gap: column(&events, |it| it.start.wrapping_sub(std::mem::replace(&mut left, it.exit))),
            stretch: column(&events, stretch),
            inside: column(&events, |it| it.exit.abs_diff(it.enter)),
            idle: column(&events, |it| rounded(stretch(it).saturating_sub(it.work_ns))),
            with_gaps: events.iter().filter(|it| it.has_gap).map(|it| rows[&it.id]).collect(),
            causes: std::array::from_fn(|at| column(&events, |it| share(it, at))),
            lateness: column(&events, |it| rounded(it.lateness_ns)),
            exit_lateness: column(&events, |it| rounded(it.exit_lateness_ns)),
            own: column(&events, |it| rounded(it.own_ns)),
            awaited: column(&events, |it| awaited(it).unwrap_or(0)),
            wait: column(&events, |it| it.awaited.map_or(0, |(_, ns)| rounded(ns))),
            send_by: differences(messages.iter().map(|it| it.0)),
            receive: column(&messages, |(from, to)| to - from),
        };
        (columns, rows)
    }
}

/// By lane, and then by start, the outer one first.
#[derive(Serialize)]
pub struct Spans {
    lane_by: Vec<i64>,
    start_by: Vec<i64>,
    duration: Vec<u64>,
    name: Vec<u32>,
    role: Vec<u8>,
}

impl Spans {
    pub fn new(mut spans: Vec<Span>) -> Self {
        spans.sort_unstable_by_key(|it| (it.lane, it.start, std::cmp::Reverse(it.duration_ns)));
        Self {
            lane_by: differences(spans.iter().map(|it| it.lane.into())),
            start_by: differences(spans.iter().map(|it| it.start)),
            duration: column(&spans, |it| it.duration_ns),
            name: column(&spans, |it| it.name),
            role: column(&spans, |it| it.role as u8),
        }
    }
}
