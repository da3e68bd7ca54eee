//! Reads ahead in one rank's calls, to learn what each posted receive will get.

use std::collections::VecDeque;

use laggard_record::Operation;
use rustc_hash::FxHashMap;

use crate::{Call, Next, Source};

/// Calls that are always read ahead: another thread's may have begun before those that end first.
pub(crate) const LOOKAHEAD: usize = 12;
/// The calls that all ranks together may read ahead for their posted receives.
const MAX_QUEUED: usize = 200_000;

/// One thread's calls that have been read.
pub(crate) struct Queue {
    pub timeline: usize,
    pub calls: VecDeque<Call>,
    /// How many have been taken.
    pub taken: u64,
}

pub(crate) struct Feed {
    /// By the thread's own id.
    pub queues: FxHashMap<u32, Queue>,
    /// Set while the rank is running and has no more calls yet.
    pub later: Option<i64>,
    pub is_finished: bool,
    queued: usize,
    most_queued: usize,
    /// By request: the thread, the number of the call and the end of a post that has no envelope yet.
    posts: FxHashMap<u32, (u32, u64, usize)>,
}

impl Feed {
    pub fn new(ranks: usize) -> Self {
        let most_queued = (MAX_QUEUED / ranks).clamp(4 * LOOKAHEAD, 4096);
        Self {
            queues: FxHashMap::default(),
            later: None,
            is_finished: false,
            queued: 0,
            most_queued,
            posts: FxHashMap::default(),
        }
    }

    /// Whether it will never have another call.
    pub fn is_drained(&self) -> bool {
        self.is_finished && self.queued == 0
    }

    /// Reads until enough is known. `woken` gets each thread whose queue is no longer empty, and
    /// returns its timeline.
    pub fn fill<S: Source>(
        &mut self,
        rank: u32,
        source: &mut S,
        next: Option<u32>,
        mut woken: impl FnMut(&Call, Option<usize>) -> usize,
    ) -> Result<(), S::Error> {
        while !self.is_finished
            && self.later.is_none()
            && (self.queued < LOOKAHEAD
                || (self.queued < self.most_queued
                    && next.is_some_and(|thread| self.has_open_post(thread))))
        {
            match source.next(rank)? {
                Next::Call(call) => {
                    let known = self.queues.get(&call.timeline);
                    if known.is_none_or(|queue| queue.calls.is_empty()) {
                        let timeline = woken(&call, known.map(|queue| queue.timeline));
                        self.queues.entry(call.timeline).or_insert(Queue {
                            timeline,
                            calls: VecDeque::new(),
                            taken: 0,
                        });
                    }
                    self.push(call);
                }
                Next::Later(time) => self.later = Some(time),
                Next::Finished => self.is_finished = true,
            }
        }
        Ok(())
    }

    fn has_open_post(&self, thread: u32) -> bool {
        let Some(call) = self.queues.get(&thread).and_then(|queue| queue.calls.front()) else {
            return false;
        };
        call.ends.iter().any(|end| {
            end.operation == Operation::Post
                && end.request.is_some_and(|id| self.posts.contains_key(&id))
        })
    }

    /// A post keeps its peer only once its receive has been seen. Any other takes no place.
    fn push(&mut self, mut call: Call) {
        let number = self
            .queues
            .get(&call.timeline)
            .map_or(0, |queue| queue.taken + queue.calls.len() as u64);
        for (at, end) in call.ends.iter_mut().enumerate() {
            let Some(request) = end.request else { continue };
            if end.operation == Operation::Post {
                end.peer = None;
                self.posts.insert(request, (call.timeline, number, at));
            } else if matches!(end.operation, Operation::Receive | Operation::Cancel)
                && let Some((thread, number, at)) = self.posts.remove(&request)
                && let Some(queue) = self.queues.get_mut(&thread)
                && let Some(posting) =
                    number.checked_sub(queue.taken).and_then(|at| queue.calls.get_mut(at as usize))
                && end.operation == Operation::Receive
            {
                posting.ends[at] = crate::End { operation: Operation::Post, ..*end };
            }
        }
        if let Some(queue) = self.queues.get_mut(&call.timeline) {
            queue.calls.push_back(call);
            self.queued += 1;
        }
    }

    /// A post that is still open gives up its place. Its receive takes one when it completes.
    pub fn give_up_posts(&mut self, thread: u32) {
        let Some(call) = self.queues.get(&thread).and_then(|queue| queue.calls.front()) else {
            return;
        };
        for end in
            call.ends.iter().filter(|end| end.operation == Operation::Post && end.peer.is_none())
        {
            end.request.and_then(|request| self.posts.remove(&request));
        }
    }

    pub fn pop(&mut self, thread: u32) -> Option<Call> {
        let queue = self.queues.get_mut(&thread)?;
        let call = queue.calls.pop_front()?;
        queue.taken += 1;
        self.queued -= 1;
        Some(call)
    }
}
