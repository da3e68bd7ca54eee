//! Puts each window through the stages after the first.

use laggard_matching::Channel;

use crate::baseline::Baselines;
use crate::join::Join;
use crate::propagate::Propagation;
use crate::sample::Samples;
use crate::{Clock, Outcome, Wait, Window};

/// The analysis of one job.
pub struct Engine {
    join: Join,
    baselines: Baselines,
    propagation: Propagation,
    samples: Samples,
}

impl Engine {
    /// An engine for as many ranks as there are clocks.
    pub fn new(clocks: Vec<Clock>) -> Self {
        let (join, baselines) = (Join::new(clocks.len()), Baselines::default());
        Self { join, baselines, propagation: Propagation::new(clocks), samples: Samples::default() }
    }

    /// Takes the job's next window. Returns the waits of the calls that ended in it, in that order.
    pub fn add(&mut self, window: &Window) -> Vec<Wait> {
        let links = self.join.link(window);
        let usual = self.baselines.compare(window, &links);
        let waits = self.propagation.run(window, links, usual);
        if let Some(edge) = window.edge {
            self.samples.reach(edge, window.until, self.seen());
        }
        waits
    }

    /// Whether some message or collective has ended before it began, so that the clocks are wrong.
    pub fn runs_backwards(&self) -> bool {
        self.join.runs_backwards
    }

    /// Counts of the messages that were sent and have not been received, in no order.
    pub fn unreceived(&self) -> impl Iterator<Item = (Channel, u64)> {
        self.join.unreceived()
    }

    /// Everything found so far.
    pub fn outcome(&self) -> Outcome {
        self.samples.estimate(self.seen())
    }

    fn seen(&self) -> Outcome {
        Outcome {
            messages: self.join.whole_messages,
            collectives: self.join.whole_collectives,
            unmatched: self.join.unmatched(),
            ..self.propagation.outcome()
        }
    }
}
