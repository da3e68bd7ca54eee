//! Which of an analyst's ranks can go on.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use laggard_analysts::Blocks;

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// Also one that is at the end of the window.
    Free,
    /// At an exit.
    Held(i64),
}

pub(super) struct Schedule {
    blocks: Blocks,
    /// By place among the analyst's ranks.
    states: Vec<State>,
    /// The last comes first, since its partner is still in the cache.
    ready: Vec<usize>,
    /// Those of them that are to leave a call with what they have.
    forced: Vec<usize>,
    /// Those that have been held up since the last look at them, each once.
    newly_held: Vec<usize>,
    is_newly_held: Vec<bool>,
    /// The others that are, with their exits, and some that no longer are.
    held: BinaryHeap<Reverse<(i64, usize)>>,
}

impl Schedule {
    pub fn new(blocks: Blocks) -> Self {
        let count = blocks.own().len();
        Self {
            blocks,
            states: vec![State::Free; count],
            ready: (0..count).rev().collect(),
            forced: Vec::new(),
            newly_held: Vec::new(),
            is_newly_held: vec![false; count],
            held: BinaryHeap::new(),
        }
    }

    #[inline]
    pub fn next(&mut self) -> Option<usize> {
        self.ready.pop()
    }

    #[inline]
    pub fn hold(&mut self, place: usize, exit: i64) {
        self.states[place] = State::Held(exit);
        if !std::mem::replace(&mut self.is_newly_held[place], true) {
            self.newly_held.push(place);
        }
    }

    #[inline]
    pub fn wake(&mut self, rank: u32) {
        let place = self.blocks.place(rank);
        if let State::Held(_) = self.states[place] {
            self.states[place] = State::Free;
            self.ready.push(place);
        }
    }

    /// The first exit at which a rank is held up.
    pub fn first_held(&mut self) -> Option<i64> {
        for place in self.newly_held.drain(..) {
            self.is_newly_held[place] = false;
            if let State::Held(exit) = self.states[place] {
                self.held.push(Reverse((exit, place)));
            }
        }
        loop {
            let &Reverse((exit, place)) = self.held.peek()?;
            if self.states[place] == State::Held(exit) {
                return Some(exit);
            }
            self.held.pop();
        }
    }

    /// Frees those that are held up at an exit, which is the first of all.
    pub fn force(&mut self, exit: i64) {
        while self.first_held() == Some(exit)
            && let Some(Reverse((_, place))) = self.held.pop()
        {
            self.states[place] = State::Free;
            self.forced.push(place);
            self.ready.push(place);
        }
    }

    pub fn take_forced(&mut self) -> Vec<usize> {
        std::mem::take(&mut self.forced)
    }
}
