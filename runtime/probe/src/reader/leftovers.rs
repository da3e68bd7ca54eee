//! What a thread had not sent when it, or the process, ended.

use std::sync::atomic::Ordering::Relaxed;

use laggard_record::{Estimate, Gap, GapKind, Kind, LONG_SPAN_NS, Record, Skipped};

use super::{Reader, Sink};
use crate::clock::{Clock, ticks};
use crate::cpu::NO_CPU;
use crate::decoder::Decoder;
use crate::frames::Frame;
use crate::joins::Joins;
use crate::plain::wire::unpack_share;
use crate::thread::{is_promoted, warn_not_ended};
use crate::wire::{Tag, TeamShape, Wide};

impl Reader {
    /// After the last drain, marks any final losses and ends whatever the thread left open.
    pub fn finish(&mut self, clock: &Clock, joins: &mut Joins, sink: &mut impl Sink) {
        let decoder = Decoder { timeline: self.thread.timeline, clock };
        let now = ticks();
        self.take_skipped(clock.ns(now), sink);
        self.mark_last_losses(clock.ns(now), sink);
        let mut open = self.open_at(now);
        if let Some((_, team)) =
            open.iter().find(|(frame, _)| frame.label().kind() == Kind::Parallel)
        {
            let (held, Wide { thread, team, .. }) = (&self.stack.shares, *team);
            for slot in (0..held.len()).map(|at| held.get(at)) {
                let share =
                    Wide { thread, team, ..unpack_share(slot, held.stretch_start.load(Relaxed)) };
                decoder.deliver_construct(decoder.span(&share), &share, joins, sink);
            }
        }
        // An idle worker is still in the barrier that ended its last team.
        if let [.., parallel, barrier] = open[..]
            && [parallel, barrier].map(|(it, _)| it.label().kind())
                == [Kind::Parallel, Kind::Barrier]
            && parallel.1.thread != 0
        {
            self.end_last_team(parallel, barrier, &decoder, joins, sink);
            open.truncate(open.len() - 2);
        }
        let mut inner = 0;
        for (frame, wide) in open.into_iter().rev() {
            if frame.label().kind() == Kind::Region {
                warn_not_ended(frame.label());
            }
            let span = decoder.span(&Wide { first: wide.first.saturating_add(inner), ..wide });
            if frame.sampling().is_skipped() && span.duration_ns < LONG_SPAN_NS {
                self.skip(frame, sink);
            } else {
                sink.span(&span);
                inner = now - wide.start;
            }
        }
    }

    fn mark_last_losses(&self, now_ns: u64, sink: &mut impl Sink) {
        if let lost @ 1.. = self.dropped().saturating_sub(self.marked) {
            sink.record(Record::Gap(Gap {
                timeline: self.thread.timeline,
                thread: self.thread.timeline.0,
                team: None,
                kind: GapKind::Detail,
                start_ns: self.last_ns,
                duration_ns: now_ns.saturating_sub(self.last_ns),
                lost,
            }));
        }
    }

    /// Each open frame, outermost first, as a span that ends now.
    fn open_at(&self, now: u64) -> Vec<(&Frame, Wide)> {
        let here =
            Wide { thread: self.thread.timeline.0, cpu: NO_CPU, end: now, ..Wide::default() };
        let mut place = here;
        let with_span = |frame| {
            let label = Frame::label(frame);
            match label.kind() {
                Kind::Parallel => {
                    place = Wide { thread: label.detail(), team: frame.value(), ..here }
                }
                Kind::Task => place.second = frame.value(),
                _ => {}
            }
            let (context, start, first) = (frame.context(), frame.start().min(now), frame.nested());
            (frame, Wide { context, start, first, ..place })
        };
        self.open_frames().map(with_span).collect()
    }

    /// Does what the worker's `leave_team` would have done.
    fn end_last_team(
        &self,
        parallel: (&Frame, Wide),
        barrier: (&Frame, Wide),
        decoder: &Decoder,
        joins: &mut Joins,
        sink: &mut impl Sink,
    ) {
        let [ordinal, size] = self.stack.held_arrival.each_ref().map(|word| word.load(Relaxed));
        let end = barrier.1.start;
        let is_wanted = barrier.0.sampling().is_skipped() && is_promoted(barrier.1.team, ordinal);
        if is_wanted {
            let shape =
                TeamShape { size: size as u32, level: 1, outer_thread: None, shift: Some(0) };
            let (start, first, second) = (barrier.0.value(), ordinal, shape.encode());
            let arrival = Wide { tag: Tag::Arrival, start, end, first, second, ..barrier.1 };
            decoder.deliver_construct(decoder.span(&arrival), &arrival, joins, sink);
        }
        for ((frame, span), second) in [(barrier, 0), (parallel, 1)] {
            if frame.sampling().is_skipped() && !is_wanted {
                self.skip(frame, sink);
            } else {
                let wide = Wide { tag: Tag::UntilJoin, end, second, ..span };
                decoder.deliver_construct(decoder.span(&wide), &wide, joins, sink);
            }
        }
    }

    fn skip(&self, frame: &Frame, sink: &mut impl Sink) {
        let (timeline, context) = (self.thread.timeline, frame.context());
        sink.estimate(Estimate::Skipped(Skipped {
            timeline,
            context,
            count: 1,
            items: 0,
            period_ns: 0,
        }));
    }
}
