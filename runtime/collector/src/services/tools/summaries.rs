//! The summaries that a tool may ask for, and the tools' part in a pass of the collector.

use std::ffi::c_int;
use std::slice::from_ref;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use laggard_dump::tables::AddressSample;
use laggard_dump::{Batch, ProcessWriter};
use laggard_record::{Attribute, Communication, Gap, Leaf, Record, SliceMember, Span};

use super::abi::LAGGARD_NOT_SAMPLED;
use super::feed::Feed;
use crate::host::control::Control;
use crate::services::{Event, Service, Summaries, Wants};

pub(super) const SUMMARIES: [&str; 8] = [
    "names",
    "profile",
    "barriers",
    "origins",
    "data_objects",
    "locality",
    "slice_locality",
    "first_touches",
];

pub(super) type Answer = Result<Batch, c_int>;

/// Answered after a pass that began later than it was asked.
pub(crate) struct Question {
    /// A place in [`SUMMARIES`].
    pub(super) table: usize,
    pub(super) answer: OnceLock<Answer>,
}

/// How often subscribers are served.
const INTERVAL: Duration = Duration::from_millis(20);

/// The collector's side of the tool interface. Until a tool appears, it does nothing.
#[derive(Default)]
pub(crate) struct Subscribers {
    feed: Feed,
    /// The questions from before this pass.
    asked: Vec<Arc<Question>>,
}

impl Service for Subscribers {
    fn begin_pass(&mut self, control: &Control) {
        let tools = &control.tools;
        if tools.is_used() {
            // In this order, since `subscribe` takes an answer to mean that its outlet is in.
            let asked = std::mem::take(&mut *tools.questions.lock());
            let new = std::mem::take(&mut *tools.new.lock());
            self.asked.extend(asked);
            self.feed.begin_pass(new);
        }
    }

    fn wants(&self) -> Wants {
        Wants {
            spans: self.feed.wants::<Span>(),
            records: self.feed.wants::<Attribute>() || self.feed.wants::<Gap>(),
            slices: self.feed.wants::<SliceMember>(),
            released: self.feed.wants::<Communication>(),
            samples: self.feed.wants::<AddressSample>(),
        }
    }

    fn events(&mut self, events: &[Event], writer: &mut ProcessWriter) {
        for event in events {
            match event {
                Event::Span(span) | Event::Join(span, _) => self.feed.take(from_ref(span), writer),
                Event::Record(Record::Attribute(row)) => self.feed.take(from_ref(row), writer),
                Event::Record(Record::Gap(row)) => self.feed.take(from_ref(row), writer),
                Event::Record(_) | Event::Others(..) => {}
                Event::Released(row) => self.feed.take(from_ref(row), writer),
                Event::Sample(row) => self.feed.take(from_ref(row), writer),
            }
        }
    }

    fn leaves(&mut self, like: &Span, leaves: &[Leaf], writer: &mut ProcessWriter) {
        if self.feed.wants::<Span>() {
            self.feed.gather(leaves.iter().map(|leaf| leaf.span(like)), writer);
        }
    }

    fn slice(&mut self, slice: &[SliceMember], writer: &mut ProcessWriter) {
        self.feed.take(slice, writer);
    }

    fn answer(
        &mut self,
        control: &Control,
        summaries: Summaries,
        writer: &ProcessWriter,
        is_last: bool,
    ) {
        let tools = &control.tools;
        if !tools.is_used() {
            return;
        }
        // Only the tables of address sampling can be missing.
        let summary = |table| summaries(table).ok_or(LAGGARD_NOT_SAMPLED);
        if is_last {
            tools.last.get_or_init(|| SUMMARIES.map(summary));
        }
        self.feed.end_pass(is_last, writer);
        let asked = std::mem::take(&mut self.asked);
        for question in &asked {
            question.answer.get_or_init(|| summary(SUMMARIES[question.table]));
        }
        if is_last || !asked.is_empty() {
            control.bell.ring();
        }
    }

    fn longest_rest(&self) -> Option<Duration> {
        (!self.feed.is_empty()).then_some(INTERVAL)
    }
}
