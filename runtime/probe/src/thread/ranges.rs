//! Other tools' ranges: regions whose end has no name, or may come on another thread.

use laggard_record::Kind;

use super::ThreadRecorder;
use super::launches::{LaunchSite, Launcher};
use crate::clock::ticks;
use crate::names::NameId;

const TIME_BITS: u32 = 48;
/// Keeps a name's word from being null, or a small number.
const IS_NAME: u64 = 0x1a66 << 32;

/// A name that has been looked up. It means the same on every thread.
#[derive(Clone, Copy, Debug)]
pub struct Name(pub(super) NameId);

/// A range that has been started, as `name:16 | ticks:48`. Those last a day at 3 GHz.
#[derive(Clone, Copy, Debug)]
pub struct Range(pub u64);

impl Name {
    /// As a handle, which a program can hold.
    pub fn to_word(self) -> u64 {
        IS_NAME | u64::from(self.0.0)
    }

    /// `None` if it is no such handle.
    #[inline(always)]
    pub fn from_word(word: u64) -> Option<Self> {
        Self::with_id(word ^ IS_NAME)
    }

    #[inline(always)]
    fn with_id(id: u64) -> Option<Self> {
        (1..=NameId::OVERFLOW.0.into()).contains(&id).then_some(Self(NameId(id as u32)))
    }
}

impl Range {
    /// Starts one now.
    pub fn start(name: Name) -> Self {
        Self(u64::from(name.0.0) << TIME_BITS | ticks() & ((1 << TIME_BITS) - 1))
    }
}

impl ThreadRecorder {
    /// Looks a name up.
    #[inline(always)]
    pub fn name(&mut self, text: &[u8]) -> Name {
        Name(self.names.id(text))
    }

    /// Begins a region that [`end_launch`](Self::end_launch) ends.
    #[inline(always)]
    pub fn push_range(&mut self, launcher: Launcher, name: Name) {
        self.begin_named_launch(launcher, name.0, LaunchSite::default(), 0);
    }

    /// Records a started range as a region of this thread. It may have overlapped anything, so nothing
    /// is nested in it.
    pub fn end_range(&mut self, Range(word): Range) {
        let Some(Name(name)) = Name::with_id(word >> TIME_BITS) else { return };
        let (context, depth) = (self.child(Kind::Region, name.0.into()), self.stack.depth());
        self.push_region(name, context);
        let now = ticks();
        // Another CPU's counter may be a few ticks ahead.
        let length = now.wrapping_add(1 << 16).wrapping_sub(word) & ((1 << TIME_BITS) - 1);
        if self.stack.depth() > depth {
            self.stack.top().set_start(now.saturating_sub(length.saturating_sub(1 << 16)));
        }
        self.end_named(name);
    }
}
