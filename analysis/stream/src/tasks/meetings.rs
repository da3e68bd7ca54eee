//! The order that barriers give to declared tasks, whose one graph outlasts them.

use laggard_record::TimelineId;
use rustc_hash::FxHashMap;

use super::gate::Path;

#[derive(Default)]
struct Paths {
    /// The longest that has ended on the thread.
    reached: Path,
    /// The longest that had ended on any member at its last barrier.
    met: Path,
}

#[derive(Default)]
pub(super) struct Meetings(FxHashMap<TimelineId, Paths>);

impl Meetings {
    pub fn reach(&mut self, timeline: TimelineId, path: Path) {
        self.0.entry(timeline).or_default().reached.keep_longer(&path);
    }

    /// Only members that are in the graph are remembered, since only their ends are reported.
    pub fn meet(&mut self, members: &[TimelineId], is_seated: impl Fn(TimelineId) -> bool) {
        let mut longest = Path::default();
        for paths in members.iter().filter_map(|member| self.0.get(member)) {
            longest.keep_longer(&paths.reached);
            longest.keep_longer(&paths.met);
        }
        for &member in members.iter().filter(|&&member| is_seated(member)) {
            self.0.entry(member).or_default().met.clone_from(&longest);
        }
    }

    /// Puts what begins on a thread after its last barrier.
    pub fn follow(&self, timeline: TimelineId, path: &mut Path) {
        if let Some(paths) = self.0.get(&timeline) {
            path.keep_longer(&paths.met);
        }
    }

    pub fn forget(&mut self, timeline: TimelineId) {
        self.0.remove(&timeline);
    }
}
