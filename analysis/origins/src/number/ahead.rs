//! Reads ahead in one rank's calls, to learn what becomes of each.
//!
//! A posted receive takes its place among the messages when it is posted, but only the call that
//! completes it says who sent it. And a wait is judged partly by what the thread does next.

use std::collections::VecDeque;

use laggard_record::Operation;
use rustc_hash::FxHashMap;

use crate::window::Outlook;
use crate::{Call, End, Next, Source, since};

/// Calls that are always read ahead: another thread's may have begun before those that end first.
const LOOKAHEAD: usize = 12;
/// The calls that all ranks together may read ahead for their posted receives, and one rank's bounds.
const ALL_REACH: u64 = 200_000;
const LEAST_REACH: u64 = 128;
const MOST_REACH: u64 = 4096;

/// A call that has been read.
pub(super) struct Read {
    /// Its `timeline` counts from 0, and its times are in order.
    pub call: Call,
    pub outlook: Outlook,
    /// How many calls were read before it.
    number: u64,
    /// Its posts whose receives have not been seen.
    open_posts: u32,
}

/// Where a posted receive is.
struct Post {
    number: u64,
    end: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Supply {
    More,
    /// The rank is running, and no more of its calls ended before this time.
    Later(i64),
    Finished,
}

pub(super) struct Ahead {
    rank: u32,
    /// In order of entry, which for one thread is the order of reading.
    calls: VecDeque<Read>,
    read: u64,
    supply: Supply,
    /// A post whose receive is more calls away than this gives up its place to later ones.
    reach: u64,
    /// By request.
    posts: FxHashMap<u32, Post>,
    /// By the thread's own id: its index, and its last exit.
    threads: FxHashMap<u32, (u32, i64)>,
    /// By timeline and site: the rank that it received from there, or `None` once there were several.
    senders: FxHashMap<(u32, u32), Option<u32>>,
}

impl Ahead {
    pub fn new(rank: u32, ranks: u32) -> Self {
        let reach = (ALL_REACH / u64::from(ranks)).clamp(LEAST_REACH, MOST_REACH);
        let (calls, posts, threads, senders) = Default::default();
        Self { rank, calls, read: 0, supply: Supply::More, reach, posts, threads, senders }
    }

    /// Whether it will never have another call.
    pub fn is_drained(&self) -> bool {
        self.supply == Supply::Finished && self.calls.is_empty()
    }

    /// For a running rank that has no more calls for now.
    pub fn written_until(&self) -> Option<i64> {
        if let Supply::Later(time) = self.supply { Some(time) } else { None }
    }

    pub fn ask_again(&mut self) {
        if let Supply::Later(_) = self.supply {
            self.supply = Supply::More;
        }
    }

    pub fn entry_at(&self, at: usize) -> Option<i64> {
        self.calls.get(at).map(|read| read.call.enter)
    }

    fn count_until(&self, time: i64) -> usize {
        self.calls.partition_point(|read| read.call.enter <= time)
    }

    /// Reads until it holds enough to give so many calls.
    pub fn fill<S: Source>(&mut self, source: &mut S, calls: usize) -> Result<(), S::Error> {
        while self.calls.len() < calls + LOOKAHEAD && self.read_one(source)? {}
        Ok(())
    }

    /// The next call, if it was entered by `until`.
    #[inline]
    pub fn first<S: Source>(
        &mut self,
        source: &mut S,
        until: i64,
    ) -> Result<Option<&Read>, S::Error> {
        loop {
            let Some(first) = self.calls.front().filter(|first| first.call.enter <= until) else {
                return Ok(None);
            };
            let awaits_receive = first.open_posts > 0 && self.read - first.number < self.reach;
            if !((awaits_receive || self.calls.len() <= LOOKAHEAD) && self.read_one(source)?) {
                return Ok(self.calls.front());
            }
        }
    }

    /// Its posts that are still open give up their places. Their receives take others when they complete.
    #[inline]
    pub fn drop_first(&mut self) {
        for first in self.calls.front().into_iter().filter(|first| first.open_posts > 0) {
            for request in first.call.ends.iter().filter_map(|end| end.request) {
                if self.posts.get(&request).is_some_and(|post| post.number == first.number) {
                    self.posts.remove(&request);
                }
            }
        }
        self.calls.pop_front();
    }

    /// Returns whether there was one.
    fn read_one<S: Source>(&mut self, source: &mut S) -> Result<bool, S::Error> {
        if self.supply == Supply::More {
            match source.next_call()? {
                Next::Call(call) => self.push(call),
                Next::Later(time) => self.supply = Supply::Later(time),
                Next::Finished => self.supply = Supply::Finished,
            }
        }
        Ok(self.supply == Supply::More)
    }

    #[inline]
    fn push(&mut self, mut call: Call) {
        let new = (self.threads.len() as u32, i64::MIN);
        let (index, last_exit) = self.threads.entry(call.timeline).or_insert(new);
        call.timeline = *index;
        call.enter = call.enter.max(*last_exit);
        call.exit = call.exit.max(call.enter);
        *last_exit = call.exit;

        let mut recent = self.calls.iter_mut().rev().take(LOOKAHEAD);
        if let Some(last) = recent.find(|last| last.call.timeline == call.timeline) {
            last.outlook.next = Some((since(last.call.exit, call.enter), call.site));
        }
        let outlook = Outlook { next: None, has_many_senders: self.note_senders(&call) };
        let open_posts = self.note_posts(&mut call);
        let read = Read { call, outlook, number: self.read, open_posts };
        self.read += 1;
        match self.calls.back().is_some_and(|last| last.call.enter > read.call.enter) {
            true => self.calls.insert(self.count_until(read.call.enter), read),
            false => self.calls.push_back(read),
        }
    }

    /// Returns whether the call's site receives from several ranks. The calls just before it learn that too.
    #[inline]
    fn note_senders(&mut self, call: &Call) -> bool {
        let receives = call.ends.iter().filter(|end| end.operation == Operation::Receive);
        // On a periodic grid a rank may be its own neighbour, which makes it nobody's master.
        let mut peers = receives.map(|end| end.peer).filter(|peer| *peer != Some(self.rank));
        let Some(first) = peers.next() else { return false };
        let only = self.senders.entry((call.timeline, call.site)).or_insert(first);
        if only.is_some() && (*only != first || peers.any(|peer| peer != first)) {
            *only = None;
            for Read { call: earlier, outlook, .. } in self.calls.iter_mut().rev().take(LOOKAHEAD) {
                outlook.has_many_senders |=
                    (earlier.timeline, earlier.site) == (call.timeline, call.site);
            }
        }
        only.is_none()
    }

    /// Gives earlier posts the envelopes of the call's receives. Returns how many it posts itself.
    #[inline]
    fn note_posts(&mut self, call: &mut Call) -> u32 {
        let mut posted = 0;
        for (at, end) in call.ends.iter_mut().enumerate() {
            match (end.operation, end.request) {
                (Operation::Post, Some(request)) => {
                    end.peer = None;
                    self.posts.insert(request, Post { number: self.read, end: at });
                    posted += 1;
                }
                (Operation::Receive | Operation::Cancel, Some(request)) => {
                    self.complete(request, end)
                }
                _ => {}
            }
        }
        posted
    }

    fn complete(&mut self, request: u32, end: &End) {
        let Some(post) = self.posts.remove(&request) else { return };
        let distance = self.read - post.number;
        if distance >= self.reach {
            return;
        }
        // Only other threads' calls move it from where it was put.
        let usual = self.calls.len().wrapping_sub(distance as usize);
        let is_there = |read: &Read| read.number == post.number;
        let at = match self.calls.get(usual).is_some_and(is_there) {
            true => Some(usual),
            false => self.calls.iter().rposition(is_there),
        };
        let Some(posting) = at.map(|at| &mut self.calls[at]) else { return };
        posting.open_posts -= 1;
        if end.operation == Operation::Receive {
            posting.call.ends[post.end] = End { operation: Operation::Post, ..*end };
        }
    }
}
