//! The messages of which one end has come so far.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use crate::{Channel, Side};

/// Ends that hold places on a channel.
#[derive(Debug, PartialEq, Eq)]
pub enum Ends<T> {
    /// One, with what it left for its partner.
    Known(T),
    /// So many whose records were lost.
    Lost(u64),
    /// So many that were recorded, and of which nothing was kept.
    Forgotten(u64),
}

impl<T> Ends<T> {
    /// How many they are.
    pub fn count(&self) -> u64 {
        match *self {
            Self::Known(_) => 1,
            Self::Lost(count) | Self::Forgotten(count) => count,
        }
    }
}

/// The ends of whichever side is ahead on a channel, oldest first.
struct Queue<T> {
    side: Side,
    ends: VecDeque<Ends<T>>,
}

impl<T> Queue<T> {
    #[inline]
    fn push(&mut self, ends: Ends<T>) {
        match (self.ends.back_mut(), ends) {
            (Some(Ends::Lost(count)), Ends::Lost(more))
            | (Some(Ends::Forgotten(count)), Ends::Forgotten(more)) => {
                *count = count.saturating_add(more);
            }
            (_, ends) => self.ends.push_back(ends),
        }
    }

    /// Takes the first ends, at most `most` of them.
    #[inline]
    fn take(&mut self, most: u64) -> Option<Ends<T>> {
        match self.ends.front_mut()? {
            Ends::Lost(count) if *count > most => {
                *count -= most;
                Some(Ends::Lost(most))
            }
            Ends::Forgotten(count) if *count > most => {
                *count -= most;
                Some(Ends::Forgotten(most))
            }
            _ => self.ends.pop_front(),
        }
    }
}

/// Pairs sends with receives. Only channels with a message under way take memory, so a program may
/// use a new tag for each.
pub struct Messages<T> {
    /// None is empty.
    channels: FxHashMap<Channel, Queue<T>>,
    /// Emptied queues, kept for their allocations.
    spare: Vec<VecDeque<Ends<T>>>,
}

impl<T> Default for Messages<T> {
    fn default() -> Self {
        Self { channels: FxHashMap::default(), spare: Vec::new() }
    }
}

impl<T> Messages<T> {
    /// Takes one side's next place, and returns the partner if that has come. Otherwise `leave` is
    /// asked what to keep for it.
    #[inline]
    pub fn meet(
        &mut self,
        channel: Channel,
        side: Side,
        leave: impl FnOnce() -> Option<T>,
    ) -> Option<Ends<T>> {
        match self.channels.entry(channel) {
            Entry::Occupied(mut queue) if queue.get().side != side => {
                let partner = queue.get_mut().take(1);
                if queue.get().ends.is_empty() {
                    self.spare.push(queue.remove().ends);
                }
                partner
            }
            queue => {
                let new = || Queue { side, ends: self.spare.pop().unwrap_or_default() };
                queue.or_insert_with(new).push(leave().map_or(Ends::Forgotten(1), Ends::Known));
                None
            }
        }
    }

    /// Takes the places of `count` ends whose records were lost. `bereaved` gets their partners, as far
    /// as those have come.
    pub fn lose(
        &mut self,
        channel: Channel,
        side: Side,
        mut count: u64,
        mut bereaved: impl FnMut(Ends<T>),
    ) {
        let new = || Queue { side, ends: VecDeque::new() };
        let mut queue = self.channels.remove(&channel).unwrap_or_else(new);
        while count > 0
            && queue.side != side
            && let Some(partners) = queue.take(count)
        {
            count -= partners.count();
            bereaved(partners);
        }
        if count > 0 {
            queue.side = side;
            queue.push(Ends::Lost(count));
        }
        if !queue.ends.is_empty() {
            self.channels.insert(channel, queue);
        }
    }

    /// Hands over the ends that wait for a rank that `is_gone`.
    pub fn abandon(
        &mut self,
        is_gone: impl Fn(u32) -> bool,
        mut take: impl FnMut(Channel, Ends<T>),
    ) {
        self.channels.retain(|channel, queue| {
            if is_gone(channel.rank(queue.side.other())) {
                queue.ends.drain(..).for_each(|ends| take(*channel, ends));
            }
            !queue.ends.is_empty()
        });
    }

    /// Keeps only the places of the ends for which `forgets` says so. Later ends keep their partners,
    /// and a channel that is never received from takes no memory.
    pub fn forget(&mut self, mut forgets: impl FnMut(&T) -> bool) {
        for queue in self.channels.values_mut() {
            for ends in std::mem::take(&mut queue.ends) {
                match ends {
                    Ends::Known(known) if forgets(&known) => queue.push(Ends::Forgotten(1)),
                    ends => queue.push(ends),
                }
            }
        }
    }

    /// Each channel with a message under way, the side that is ahead, and its ends.
    pub fn under_way(&self) -> impl Iterator<Item = (Channel, Side, &VecDeque<Ends<T>>)> {
        self.channels.iter().map(|(channel, queue)| (*channel, queue.side, &queue.ends))
    }
}
