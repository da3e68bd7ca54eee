//! How records lie in the ring. Nothing here is stored, so it may change freely.
//!
//! ```text
//! word  narrow: 1 slot                         wide: 3 slots
//! 0     end, in ticks                          end, in ticks
//! 1     0 | cpu:15 | context:16 | duration:32  1 | cpu:15 | context:16 | tag:8 | thread:24
//! 2, 3                                         start, first
//! 4, 5                                         second, team
//! ```
//!
//! A narrow record is a short region with nothing nested, whose thread number, team and task are
//! those of the last [`Tag::Span`] in the ring. Those are most of the records of a densely
//! annotated program, and small ones let the ring ride out longer stalls.

use laggard_record::{Action, ContextId, IoAction, Transfer};

use crate::ring::Slot;

const WIDE: u64 = 1 << 63;
const LOW_48: u64 = (1 << 48) - 1;
pub(crate) const WIDE_SLOTS: usize = 3;
pub(crate) const THREAD_MASK: u32 = (1 << 24) - 1;

/// What a wide record is, and what its `first` and `second` hold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(u8)]
pub(crate) enum Tag {
    /// Nested ticks; the task.
    #[default]
    Span,
    /// Nested ticks; the iterations, or the number of polls.
    Loop,
    /// A worker's span that ends with its team's join, at a time that it does not know.
    /// Nested ticks; whether the time after `end` is nested too.
    UntilJoin,
    /// Nested ticks; the task.
    Open,
    /// The barrier's ordinal; a [`TeamShape`].
    Arrival,
    /// A team's end, on thread 0. Nested ticks; the team's size.
    Join,
    /// The number lost; the [`GapKind`](laggard_record::GapKind).
    Gap,
    /// The key's name; the value.
    Int,
    /// The key's name; the value's bits.
    Double,
    /// The key's name; the value's name.
    Text,
    /// The name and, above it, the element size; the address. `start` holds the count.
    Track,
    /// Nothing; the address.
    Untrack,
    /// Whether it is a write; the address.
    Access,
    /// See [`Wide::of_transfer`].
    Transfer,
    /// The same, for a [`PlainRow`](laggard_record::PlainRow) that is not its call's last.
    PlainRow,
    /// The same for the last, and also the call's span, which takes the rest as a narrow record would.
    WholeCall,
    /// A region that is open at a call, and began since the last. Nothing; nothing.
    Part,
    /// The first two words of a [`Transfer`]. `team` holds the number lost.
    Lost,
    /// See [`TaskAction`].
    Task,
    /// See [`FileAccess`].
    Io,
    /// The same, and also the call's span, outside any task.
    WholeIo,
    /// The time between two task events. Nested ticks; how many such it stands for.
    TaskPart,
    /// This and the next three have other lengths. See [`plain`](crate::plain::wire).
    Stretch,
    Exit,
    Joined,
    Left,
}

impl Tag {
    /// Whether the wide record that begins with this slot has it.
    #[inline(always)]
    pub fn is_of(self, head: Slot) -> bool {
        (head[1] >> 24) as u8 == self as u8
    }
}

const TAGS: [Tag; 26] = {
    use Tag::*;
    [
        Span, Loop, UntilJoin, Open, Arrival, Join, Gap, Int, Double, Text, Track, Untrack, Access,
        Transfer, PlainRow, WholeCall, Part, Lost, Task, Io, WholeIo, TaskPart, Stretch, Exit,
        Joined, Left,
    ]
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Wide {
    pub tag: Tag,
    pub thread: u32,
    pub context: ContextId,
    pub cpu: u32,
    pub start: u64,
    pub end: u64,
    pub first: u64,
    pub second: u64,
    pub team: u64,
}

#[inline(always)]
fn place(cpu: u32, context: ContextId) -> u64 {
    u64::from(cpu << 16 | context.0) << 32
}

#[inline(always)]
pub(crate) fn narrow(end: u64, duration: u32, cpu: u32, context: ContextId) -> Slot {
    [end, place(cpu, context) | u64::from(duration)]
}

/// The first slot of any record but a narrow one. `low` has 24 bits.
#[inline(always)]
pub(crate) fn head(word: u64, tag: Tag, cpu: u32, context: ContextId, low: u32) -> Slot {
    [word, WIDE | place(cpu, context) | u64::from((tag as u32) << 24 | low & THREAD_MASK)]
}

/// Whether a record's first slot has this tag.
#[inline(always)]
pub(crate) fn has_tag(slot: Slot, tag: Tag) -> bool {
    slot[1] & (WIDE | 0xff << 24) == WIDE | (tag as u64) << 24
}

#[inline(always)]
pub(crate) fn is_narrow(slot: Slot) -> bool {
    slot[1] & WIDE == 0
}

impl Wide {
    /// A transfer takes the place of `first`, `second` and `team`. Its communicator leaves the top
    /// of the first word free for the context `around` the stretch before the call.
    #[inline(always)]
    pub fn of_transfer(
        span: &Self,
        around: ContextId,
        Transfer([first, second, team]): Transfer,
    ) -> Self {
        Self {
            tag: Tag::Transfer,
            first: u64::from(around.0) << 48 | first & LOW_48,
            second,
            team,
            ..*span
        }
    }

    /// The inverse of [`of_transfer`](Self::of_transfer).
    #[inline(always)]
    pub fn transfer(&self) -> (ContextId, Transfer) {
        (
            ContextId((self.first >> 48) as u32),
            Transfer([self.first & LOW_48, self.second, self.team]),
        )
    }

    #[inline(always)]
    pub fn encode(&self) -> [Slot; WIDE_SLOTS] {
        let head = head(self.end, self.tag, self.cpu, self.context, self.thread);
        [head, [self.start, self.first], [self.second, self.team]]
    }

    #[inline(always)]
    pub fn decode([head, [start, first], [second, team]]: [Slot; WIDE_SLOTS]) -> Self {
        let low = head[1] as u32;
        let tag = TAGS.get((low >> 24) as usize).copied().unwrap_or_default();
        let thread = low & THREAD_MASK;
        Self { tag, thread, start, first, second, team, ..Self::from_narrow(head) }
    }

    #[inline(always)]
    pub fn from_narrow([end, word]: Slot) -> Self {
        Self {
            context: ContextId((word >> 32) as u32 & 0xffff),
            cpu: (word >> 48) as u32 & 0x7fff,
            start: end.wrapping_sub(word & 0xffff_ffff),
            end,
            ..Self::default()
        }
    }
}

/// What an arrival says about its team.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct TeamShape {
    pub size: u32,
    pub level: u32,
    pub outer_thread: Option<u32>,
    /// Where slices are thinned, this one stands for two to this power.
    pub shift: Option<u32>,
}

impl TeamShape {
    pub fn encode(self) -> u64 {
        let outer = self.outer_thread.map_or(0, |thread| thread + 1);
        let shift = self.shift.map_or(0, |shift| shift + 1);
        u64::from(shift << 25 | outer) << 32 | u64::from(self.level << 24 | self.size & THREAD_MASK)
    }

    pub fn decode(word: u64) -> Self {
        let (low, high) = (word as u32, (word >> 32) as u32);
        let (outer_thread, shift) = ((high << 7 >> 7).checked_sub(1), (high >> 25).checked_sub(1));
        Self { size: low & THREAD_MASK, level: low >> 24, outer_thread, shift }
    }
}

/// What is particular to a [`TaskEvent`](laggard_record::TaskEvent). In a wide record, `start` is
/// `action:16 | task:48`, `first` is `other`, `second` is `value`, and `team` is `detail:20 | team:44`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct TaskAction {
    pub action: Action,
    pub task: u64,
    pub context: ContextId,
    pub other: u64,
    pub value: u64,
    pub detail: u32,
}

/// In a span's record, the bits above these hold its [`Sampling`](crate::thinning::Sampling).
pub(crate) const TEAM_BITS: u32 = 44;
pub(crate) const TEAM_MASK: u64 = (1 << TEAM_BITS) - 1;

impl From<Action> for TaskAction {
    #[inline(always)]
    fn from(action: Action) -> Self {
        Self { action, ..Self::default() }
    }
}

impl TaskAction {
    #[inline(always)]
    pub fn encode(self, here: &Wide) -> Wide {
        Wide {
            context: self.context,
            start: (self.action as u64) << 48 | self.task,
            first: self.other,
            second: self.value,
            team: u64::from(self.detail) << TEAM_BITS | here.team,
            ..*here
        }
    }

    /// The action and its team.
    #[inline(always)]
    pub fn decode(wide: &Wide) -> (Self, u64) {
        let action = Self {
            action: Action::ALL.get((wide.start >> 48) as usize).copied().unwrap_or_default(),
            task: wide.start & LOW_48,
            context: wide.context,
            other: wide.first,
            value: wide.second,
            detail: (wide.team >> TEAM_BITS) as u32,
        };
        (action, wide.team & TEAM_MASK)
    }
}

/// What a call did to a file. In a wide record, `first` is the offset plus 1, and `second` is
/// `file:18 | action:3 | bytes:43`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileAccess {
    /// The file and the interface.
    pub file: u32,
    /// What the call did.
    pub action: IoAction,
    /// Where it began.
    pub offset: Option<u64>,
    /// How much it moved.
    pub bytes: u64,
}

const BYTES_MASK: u64 = (1 << 43) - 1;

impl FileAccess {
    #[inline(always)]
    pub(crate) fn encode(self, tag: Tag, call: &Wide) -> Wide {
        let head = u64::from(self.file) << 3 | self.action as u64;
        let first = self.offset.map_or(0, |offset| offset.wrapping_add(1));
        Wide { tag, first, second: head << 43 | self.bytes.min(BYTES_MASK), ..*call }
    }

    pub(crate) fn decode(&Wide { first, second, .. }: &Wide) -> Self {
        let (file, action) = ((second >> 46) as u32, IoAction::ALL[(second >> 43) as usize % 8]);
        Self { file, action, offset: first.checked_sub(1), bytes: second & BYTES_MASK }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_survive_the_ring_at_their_largest() {
        let (cpu, context) = (0x7fff, ContextId(0xffff));
        for tag in TAGS {
            let (start, end, first, second, team) = (1, 2, 3, 4, 5);
            let wide =
                Wide { tag, thread: THREAD_MASK, context, cpu, start, end, first, second, team };
            assert!(!is_narrow(wide.encode()[0]));
            assert_eq!(Wide::decode(wide.encode()), wide);
        }
        let slot = narrow(1 << 40, u32::MAX, cpu, context);
        assert!(is_narrow(slot));
        let (start, end) = ((1 << 40) - u64::from(u32::MAX), 1 << 40);
        let expected = Wide { cpu, context, start, end, ..Wide::default() };
        assert_eq!(Wide::from_narrow(slot), expected);
    }
}
