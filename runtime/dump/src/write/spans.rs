//! The table of spans. A long run of leaves becomes a batch of its own, without becoming rows.
//!
//! Six of a span's ten columns are then known to be constant.

use laggard_record::{Leaf, Span};

use super::appender::BATCH_ROWS;
use super::{Appender, Flushed, ProcessWriter};
use crate::row::Columns;
use crate::tables::SPANS;

/// A shorter run would spend too much on its batch's header.
const LEAST_LEAVES: usize = BATCH_ROWS / 4;

pub(super) struct Spans {
    rows: Appender<Span>,
    /// These follow the rows, and each is `leaf.span(&like)`.
    leaves: Vec<Leaf>,
    like: Span,
}

impl Spans {
    pub fn new() -> Self {
        Self { rows: Appender::new(SPANS), leaves: Vec::new(), like: Span::default() }
    }

    #[inline(always)]
    pub fn push(&mut self, span: Span, writer: &mut ProcessWriter) {
        if !self.leaves.is_empty() {
            self.end_run(writer);
        }
        self.rows.push(span, writer);
    }

    pub fn extend(&mut self, like: &Span, leaves: &[Leaf], writer: &mut ProcessWriter) {
        if self.like != *like || self.leaves.len() + leaves.len() > BATCH_ROWS {
            self.end_run(writer);
            self.like = *like;
        }
        self.leaves.extend_from_slice(leaves);
    }

    #[inline(never)]
    fn end_run(&mut self, writer: &mut ProcessWriter) {
        let Self { rows, leaves, like } = self;
        let count = leaves.len();
        if count < LEAST_LEAVES {
            return leaves.drain(..).for_each(|leaf| rows.push(leaf.span(like), writer));
        }
        let Span { timeline, thread, nested_ns, team, task, iterations, .. } = leaves[0].span(like);
        rows.push_batch(count, writer, |body| {
            body.repeat(&timeline, count);
            body.repeat(&thread, count);
            body.column(leaves.iter().map(|leaf| &leaf.context));
            body.column(leaves.iter().map(|leaf| &leaf.cpu));
            body.column(leaves.iter().map(|leaf| &leaf.start_ns));
            body.column(leaves.iter().map(|leaf| &leaf.duration_ns));
            body.repeat(&nested_ns, count);
            body.repeat(&team, count);
            body.repeat(&task, count);
            body.repeat(&iterations, count);
        });
        leaves.clear();
    }

    pub fn flush(&mut self, writer: &mut ProcessWriter, close: bool) -> Flushed {
        self.end_run(writer);
        self.rows.flush(writer, close)
    }

    pub fn len(&self) -> u64 {
        self.rows.len()
    }
}
