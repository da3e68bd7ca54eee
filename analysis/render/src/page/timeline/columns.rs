//! Events, messages and spans as columns of small numbers, which compress well and parse quickly.

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::event::Event;
use super::spans::Span;
use super::verdicts::{self, Verdicts};
use crate::page::rounded;

/// By lane, and then by step. A column whose name ends in `_by` holds differences from the row
/// before; messages hold rows.
#[derive(Serialize)]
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
    with_gaps: Vec<usize>,
    lateness: Vec<u64>,
    exit_lateness: Vec<u64>,
    own: Vec<u64>,
    #[serde(flatten)]
    verdicts: verdicts::Columns,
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
    /// `rows` are by id.
    pub fn new(
        events: &[Event],
        rows: &FxHashMap<u64, usize>,
        messages: &[(u64, u64)],
        verdicts: Verdicts,
    ) -> Self {
        let row = |id| rows.get(id).map(|&row| row as i64);
        let mut messages: Vec<_> =
            messages.iter().filter_map(|(from, to)| row(from).zip(row(to))).collect();
        messages.sort_unstable();
        messages.dedup();
        let (stretch, mut left) = (|it: &Event| it.enter.abs_diff(it.start), 0);
        Self {
            lane_by: differences(events.iter().map(|it| it.lane.into())),
            step_by: differences(events.iter().map(|it| it.step as i64)),
            kind: column(events, |it| it.kind as u8),
            name: column(events, |it| it.name),
            site: column(events, |it| it.site),
            gap: column(events, |it| it.start.wrapping_sub(std::mem::replace(&mut left, it.exit))),
            stretch: column(events, stretch),
            inside: column(events, |it| it.exit.abs_diff(it.enter)),
            idle: column(events, |it| rounded(stretch(it).saturating_sub(it.work_ns))),
            with_gaps: events.iter().filter(|it| it.has_gap).map(|it| rows[&it.id]).collect(),
            lateness: column(events, |it| rounded(it.lateness_ns)),
            exit_lateness: column(events, |it| rounded(it.exit_lateness_ns)),
            own: column(events, |it| rounded(it.own_ns)),
            verdicts: verdicts.into(),
            send_by: differences(messages.iter().map(|it| it.0)),
            receive: column(&messages, |(from, to)| to - from),
        }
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
