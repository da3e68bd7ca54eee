//! The way into the pipeline when energy is measured or recording is triggered. Other runs drain
//! straight into the pipeline, and pay nothing for either.

use laggard_probe::Sink;
use laggard_record::{Communication, Context, ContextId, Leaf, Record, Span};

use crate::pipeline::Pipeline;

pub(crate) struct Tap<'a, Describe>(pub &'a mut Pipeline<Describe>);

/// Evaluates an expression with `sink` bound to the right way into a pipeline.
macro_rules! with_sink {
    ($pipeline:expr, |$sink:ident| $work:expr) => {
        if $pipeline.flight.is_some() || $pipeline.energy.is_some() {
            let $sink = &mut $crate::tap::Tap(&mut *$pipeline);
            $work
        } else {
            let $sink = &mut *$pipeline;
            $work
        }
    };
}
pub(crate) use with_sink;

impl<Describe> Tap<'_, Describe> {
    #[inline(always)]
    fn overhear(&mut self, span: &Span) {
        let Pipeline { flight, energy, writer, .. } = self.0;
        if let Some(energy) = energy {
            energy.span(span);
        }
        if let Some(flight) = flight {
            flight.span(span, writer);
        }
    }
}

impl<Describe: Fn(ContextId) -> Option<Context>> Sink for Tap<'_, Describe> {
    fn span(&mut self, span: &Span) {
        self.0.span(span);
        self.overhear(span);
    }

    fn join(&mut self, span: &Span, size: u64) {
        self.span(span);
        self.0.energy.iter_mut().for_each(|energy| energy.join(span, size));
    }

    fn leaves(&mut self, like: &Span, leaves: &[Leaf]) {
        self.0.leaves(like, leaves);
        let Pipeline { flight, energy, writer, .. } = self.0;
        if let Some(energy) = energy {
            energy.leaves(like, leaves);
        }
        if let Some(flight) = flight {
            flight.leaves(like, leaves, writer);
        }
    }

    fn call(&mut self, row: Communication, span: &Span) {
        self.0.flight.iter_mut().for_each(|flight| flight.call(&row));
        self.0.call(row, span);
        self.overhear(span);
    }

    fn record(&mut self, mut record: Record) {
        if let Record::Span(span) = &record {
            return self.span(span);
        } else if self.0.flight.is_none() {
            return self.0.record(record);
        }
        self.0.digest(&mut record);
        if let Pipeline { flight: Some(flight), writer, .. } = self.0 {
            flight.record(record, writer);
        }
    }
}
