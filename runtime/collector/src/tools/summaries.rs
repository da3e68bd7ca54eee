//! The summaries that a tool may ask for, and the tools' part in a pass of the collector.

use std::ffi::c_int;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, OnceLock};

use laggard_dump::{Batch, Row};
use laggard_record::{Context, ContextId};

use super::abi::LAGGARD_NOT_SAMPLED;
use crate::Pipeline;
use crate::control::Control;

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

/// Until a tool appears, these do nothing.
impl<Describe: Fn(ContextId) -> Option<Context>> Pipeline<Describe> {
    pub(crate) fn admit_tools(&mut self, control: &Control) -> Vec<Arc<Question>> {
        let tools = &control.tools;
        if !tools.is_used.load(SeqCst) {
            return Vec::new();
        }
        // In this order, since `subscribe` takes an answer to mean that its outlet is in.
        let questions = std::mem::take(&mut *tools.questions.lock());
        let new = std::mem::take(&mut *tools.new.lock());
        self.feed.begin_pass(new);
        questions
    }

    pub(crate) fn serve_tools(
        &mut self,
        control: &Control,
        asked: &[Arc<Question>],
        is_last: bool,
    ) {
        let tools = &control.tools;
        if !tools.is_used.load(SeqCst) {
            return;
        }
        if is_last {
            tools.last.get_or_init(|| SUMMARIES.map(|table| self.summary(table)));
        }
        self.feed.end_pass(is_last, &self.writer);
        for question in asked {
            question.answer.get_or_init(|| self.summary(SUMMARIES[question.table]));
        }
        if is_last || !asked.is_empty() {
            control.bell.ring();
        }
    }

    fn summary(&self, table: &str) -> Answer {
        let locality = self.memory.as_ref().map(|it| &it.locality).ok_or(LAGGARD_NOT_SAMPLED);
        Ok(match table {
            "names" => self.batch(crate::output::contexts()),
            "profile" => self.batch(self.analysis.profile()),
            "barriers" => self.batch(self.analysis.barriers()),
            "origins" => self.batch(self.analysis.origins()),
            "data_objects" => self.batch(locality?.objects().iter().cloned()),
            "locality" => self.batch(locality?.traffic()),
            "slice_locality" => self.batch(locality?.slices()),
            "first_touches" => self.batch(locality?.touches()),
            _ => unreachable!("each of SUMMARIES is above"),
        })
    }

    fn batch<R: Row>(&self, rows: impl IntoIterator<Item = R>) -> Batch {
        self.writer.batch(&Vec::from_iter(rows))
    }
}
