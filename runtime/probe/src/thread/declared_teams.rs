//! The teams, barriers and loops that another runtime declares through the adapter interface.
//!
//! They are recorded as OpenMP's are, but no member forks or joins the team.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use laggard_record::Kind;

use super::declared::{Misuse, was_handed_out};
use super::{Fork, ThreadRecorder};
use crate::clock::ticks;
use crate::frames::{DEEPEST, Label};
use crate::thinning::Sampling;
use crate::wire::Tag;

const MAX_MEMBERS: i32 = 1 << 16;
const BARRIER: Label = Label::new(Kind::Barrier, 0);

/// The barriers that each team had passed when a member last left it, as `team:32 | barriers:32`.
/// Any thread may enter it next. A team that loses its place has an unknown slice at worst.
static PASSED: [AtomicU64; 4096] = [const { AtomicU64::new(0) }; 4096];

fn passed_by(team: u64) -> &'static AtomicU64 {
    &PASSED[(team.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 52) as usize]
}

fn barriers_in(word: u64, team: u64) -> u64 {
    if word >> 32 == team << 32 >> 32 { word << 32 >> 32 } else { 0 }
}

impl ThreadRecorder {
    /// Declares a team, inside this thread's regions.
    pub fn declare_team(&mut self, name: &[u8]) -> Fork {
        let context = self.hand_out(self.stack.top().context(), Kind::Parallel, name);
        self.new_fork(context)
    }

    /// Makes this thread a member.
    pub fn enter_declared_team(&mut self, team: Fork, member: i32, size: i32) {
        if team.team() == 0
            || !team.sampling().is_whole()
            || !was_handed_out(team.context(), Kind::Parallel)
        {
            return self.misuse(Misuse::UnknownTeam);
        }
        if !(0..size).contains(&member) || size > MAX_MEMBERS {
            return self.misuse(Misuse::NoSuchMember);
        }
        if self.stack.depth() >= DEEPEST {
            return self.overflow();
        }
        if member == 0 {
            self.push_team(team, 0, false, ticks(), Sampling::WHOLE);
        }
        self.enter_team(team, member as u32, size as u32);
        let (last, barriers) = self.declared.last_team;
        if let Some(entered) = self.teams.last_mut() {
            entered.is_declared = true;
            // A pool's threads may leave between jobs. A slice's number must not recur.
            let passed = barriers_in(passed_by(team.team()).load(Relaxed), team.team());
            entered.barriers = passed.max(if last == team.team() { barriers } else { 0 });
            entered.ordinal = entered.barriers;
        }
    }

    /// Ends that.
    pub fn leave_declared_team(&mut self) {
        if self.end_overflow() {
            return;
        }
        let Some(team) = self.teams.last().filter(|team| team.is_declared) else {
            return self.misuse(Misuse::NoTeam);
        };
        let (team, barriers) = (self.team, team.barriers);
        self.declared.last_team = (team, barriers);
        let _ = passed_by(team).fetch_update(Relaxed, Relaxed, |word| {
            (barriers > barriers_in(word, team)).then_some(team << 32 | barriers << 32 >> 32)
        });
        self.pop_team(Tag::Span, 0, ticks());
    }

    /// Arrives at a barrier of the whole team.
    pub fn begin_declared_barrier(&mut self, name: &[u8]) {
        if !self.teams.last().is_some_and(|team| team.is_declared) {
            return self.misuse(Misuse::NoTeam);
        }
        if self.find_open(BARRIER).is_some() {
            return self.misuse(Misuse::NoBarrier);
        }
        let subject = self.named(name);
        self.arrive(subject);
    }

    /// Leaves it.
    pub fn end_declared_barrier(&mut self) {
        let is_in_team = self.teams.last().is_some_and(|team| team.is_declared);
        match is_in_team && (self.stack.depth() > DEEPEST || self.find_open(BARRIER).is_some()) {
            true => self.depart(),
            false => self.misuse(Misuse::NoBarrier),
        }
    }

    /// Begins this thread's share of a loop.
    pub fn begin_declared_loop(&mut self, name: &[u8], iterations: u64) {
        let subject = self.named(name);
        self.begin_workshare(Kind::Loop, subject, iterations.min(i64::MAX as u64));
    }

    /// Ends it.
    pub fn end_declared_loop(&mut self) {
        if self.end_overflow() {
            return;
        }
        match self.find_open(Label::new(Kind::Loop, 0)) {
            Some(_) => self.end_workshare(),
            None => self.misuse(Misuse::NoLoop),
        }
    }
}
