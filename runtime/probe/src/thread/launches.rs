//! Kernels: regions that a library begins for the program, each with the place of its launch.

use std::sync::atomic::Ordering::Relaxed;

use laggard_record::{Kind, Launch};
use rustc_hash::FxHashMap;

use super::ThreadRecorder;
use super::outbox::Priority;
use crate::callers::{Callback, Callers};
use crate::clock::ticks;
use crate::contexts::launch_subject;
use crate::frames::{FRAMES, Label};
use crate::names::NameId;
use crate::registry;
use crate::wire::{Tag, Wide};

/// What one thread's cache of sources may hold before it starts again.
const MAX_SOURCES: usize = 7000;

/// A place that launches kernels. The default is nowhere, which makes a plain region.
#[derive(Clone, Copy, Debug, Default)]
pub struct LaunchSite(pub(super) u32);

/// Pairs a launch's begin with its end, which carries no name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Launcher {
    /// Who reports it.
    pub reporter: usize,
    /// An address that no other open launch has, or 0.
    pub token: usize,
}

struct Open {
    launcher: Launcher,
    name: NameId,
    iterations: u64,
}

#[derive(Default)]
pub(super) struct Launches {
    open: Vec<Open>,
    callers: Callers,
    sources: FxHashMap<[usize; 4], u32>,
    /// The count of unloadings that those two have followed.
    unloadings: u32,
}

impl Launches {
    #[inline(always)]
    pub fn callers(&mut self) -> &mut Callers {
        self.forget_unloaded();
        &mut self.callers
    }

    #[inline(always)]
    fn forget_unloaded(&mut self) {
        let unloadings = registry::UNLOADINGS.load(Relaxed);
        if self.unloadings != unloadings {
            *self = Self { open: std::mem::take(&mut self.open), unloadings, ..Self::default() };
        }
    }
}

impl ThreadRecorder {
    /// The site of the calls that led to a callback.
    #[inline(always)]
    pub fn site_of_callers(&mut self, callback: Callback) -> LaunchSite {
        LaunchSite(self.launches.callers().value(callback, registry::launch_from))
    }

    /// The site that `describe` gives. It is called only for a `key` that is new.
    #[inline]
    pub fn site_of_source(
        &mut self,
        key: [usize; 4],
        describe: impl FnOnce() -> Launch,
    ) -> LaunchSite {
        self.launches.forget_unloaded();
        let sources = &mut self.launches.sources;
        LaunchSite(sources.get(&key).copied().unwrap_or_else(|| {
            let _errno = crate::KeepErrno::default();
            if sources.len() == MAX_SOURCES {
                sources.clear();
            }
            *sources.entry(key).or_insert(registry::launch(describe()))
        }))
    }

    /// Whether another reporter has begun this launch already. A launch by `wrapper` is taken to be
    /// the first that anybody else reports inside it.
    #[inline]
    pub fn is_launched(&mut self, launcher: Launcher, wrapper: usize) -> bool {
        let Some(Open { launcher: open, .. }) = self.launches.open.last_mut() else { return false };
        if *open == (Launcher { reporter: wrapper, token: 0 }) {
            open.token = launcher.token;
        }
        // The token is free again, so an exception left that launch.
        if *open == launcher {
            self.end_launch(launcher);
            return false;
        }
        open.token == launcher.token
    }

    /// Begins a kernel. `iterations` is 0 if unknown.
    #[inline]
    pub fn begin_launch(
        &mut self,
        launcher: Launcher,
        name: &[u8],
        site: LaunchSite,
        iterations: u64,
    ) {
        let name = self.names.id(if name.is_empty() { Launch::UNNAMED.as_bytes() } else { name });
        self.begin_named_launch(launcher, name, site, iterations);
    }

    #[inline(always)]
    pub(super) fn begin_named_launch(
        &mut self,
        launcher: Launcher,
        name: NameId,
        site: LaunchSite,
        iterations: u64,
    ) {
        let open = &mut self.launches.open;
        if open.len() == open.capacity() {
            let _errno = crate::KeepErrno::default();
            // With this many ends missing, the frames of the latest were never opened.
            open.truncate(2 * FRAMES - 1);
            open.reserve(1);
        }
        open.push(Open { launcher, name, iterations });
        let context = self.child(Kind::Region, launch_subject(name, site.0));
        self.push_region(name, context);
    }

    /// Ends the reporter's innermost kernel with that token, or with any if the token is 0.
    #[inline]
    pub fn end_launch(&mut self, Launcher { reporter, token }: Launcher) {
        let open = &mut self.launches.open;
        let is_it = |it: &Open| {
            it.launcher.reporter == reporter && (token == 0 || it.launcher.token == token)
        };
        let Some(at) = open.iter().rposition(is_it) else { return };
        let Open { name, iterations, .. } = open.remove(at);
        let label = Label::region(name);
        let top = self.stack.top();
        let now = match top.sampling().is_skipped() && top.label() == label {
            true => self.end_skipped(iterations),
            false => Some(ticks()),
        };
        let Some(now) = now else { return };
        if iterations == 0 {
            if !self.try_end(name.0, now) {
                self.end_slowly(name, now);
            }
        } else if self.stack.top().label() == label || self.unwind_to_region(label, now) {
            let (record, ..) = self.take_frame(now);
            self.send_span(
                &Wide { tag: Tag::Loop, second: iterations, ..record },
                Priority::Detail,
            );
        }
    }
}
