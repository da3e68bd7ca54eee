//! Finds a thread's bursts among its spans, for a run that has no counters.

use std::cmp::Reverse;

use laggard_record::{ContextId, Kind, Span, TeamId};

/// A span that begins or ends bursts.
pub struct Boundary {
    start_ns: u64,
    end_ns: u64,
    team: Option<TeamId>,
    context: ContextId,
    thread: u32,
    kind: Kind,
}

/// A thread's computation between two runtime calls.
pub struct Stretch {
    pub start_ns: u64,
    pub end_ns: u64,
    /// The call or construct that ends it.
    pub context: ContextId,
    pub thread: u32,
}

impl Boundary {
    pub fn of(span: &Span, kind: Kind) -> Option<Self> {
        let Span { start_ns, team, context, thread, .. } = *span;
        let matters = matches!(kind, Kind::Parallel | Kind::Barrier | Kind::Task) || kind.is_idle();
        matters.then(|| Self { start_ns, end_ns: span.end_ns(), team, context, thread, kind })
    }

    fn computes(&self) -> bool {
        matches!(self.kind, Kind::Parallel | Kind::Task)
    }
}

/// Follows one thread. It may be given the thread's spans in several parts.
#[derive(Default)]
pub struct Sweep {
    /// When the present burst began, and in which team.
    since: Option<(u64, Option<TeamId>)>,
    done_ns: u64,
}

impl Sweep {
    pub fn advance(&mut self, mut spans: Vec<Boundary>, found: &mut Vec<Stretch>) {
        // An enclosing span is stored after those in it, and comes first here.
        spans.reverse();
        spans.sort_by_key(|it| (it.start_ns, Reverse(it.end_ns)));
        let mut open: Vec<&Boundary> = Vec::new();
        for next in spans.iter().map(Some).chain([None]) {
            let is_over = |it: &mut &Boundary| next.is_none_or(|next| it.end_ns <= next.start_ns);
            while let Some(span) = open.pop_if(is_over) {
                self.pass(span, open.last().copied(), false, found);
            }
            if let Some(span) = next {
                self.pass(span, open.last().copied(), true, found);
                open.push(span);
            }
        }
    }

    fn pass(
        &mut self,
        span: &Boundary,
        outer: Option<&Boundary>,
        enters: bool,
        found: &mut Vec<Stretch>,
    ) {
        let now_ns = if enters { span.start_ns } else { span.end_ns };
        if now_ns < self.done_ns {
            return;
        }
        self.done_ns = now_ns;
        let is_team = span.kind == Kind::Parallel;
        // Between teams, a worker is in the runtime's pool.
        let is_pool = is_team && span.thread != 0;
        let outside = match is_team {
            true => {
                (!is_pool && outer.is_none_or(Boundary::computes), outer.and_then(|it| it.team))
            }
            false => (outer.is_none_or(Boundary::computes), span.team),
        };
        let inside = (span.computes(), span.team);
        let (before, after) = if enters { (outside, inside) } else { (inside, outside) };
        if before.0 && after.0 && !is_team {
            return;
        }
        // If the teams differ, a fork is missing, because its region has not ended.
        if let Some((start_ns, _)) = self.since.filter(|it| before.0 && it.1 == before.1) {
            let Boundary { context, thread, .. } = *span;
            found.push(Stretch { start_ns, end_ns: now_ns, context, thread });
        }
        self.since = after.0.then_some((now_ns, after.1));
    }
}
