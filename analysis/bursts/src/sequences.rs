//! The order of each thread's bursts.

/// Bursts are named by their places among all.
#[derive(Clone, Debug, Default)]
pub struct Sequences {
    /// Each thread's bursts, in order of time. Empty if threads are not known.
    pub threads: Vec<Vec<u32>>,
    /// Where each burst ends in the code. Empty if that is not known.
    pub sites: Vec<u32>,
}

/// A sample keeps whole stretches, in this many parts of the run.
const WINDOWS: usize = 16;
/// It has fewer threads rather than shorter sequences than this.
const SHORTEST: usize = 1024;

impl Sequences {
    pub(crate) fn site(&self, burst: u32) -> u32 {
        self.sites.get(burst as usize).copied().unwrap_or(0)
    }

    /// Whether there is anything to align.
    pub fn can_be_scored(&self) -> bool {
        self.threads.len() > 1
    }

    /// The sequences among some of the `count` bursts, which are then named by their order in `kept`.
    pub fn select(&self, count: usize, kept: &[u32]) -> Self {
        let mut names = vec![None; if self.threads.is_empty() { 0 } else { count }];
        if !names.is_empty() {
            kept.iter().zip(0..).for_each(|(&burst, name)| names[burst as usize] = Some(name));
        }
        let rename = |thread: &Vec<u32>| -> Vec<u32> {
            thread.iter().filter_map(|&burst| names[burst as usize]).collect()
        };
        Self {
            threads: self.threads.iter().map(rename).filter(|it| !it.is_empty()).collect(),
            sites: kept.iter().filter_map(|&it| self.sites.get(it as usize).copied()).collect(),
        }
    }

    /// About `wanted` of the `count` bursts. Threads keep the same stretches, so that they still align.
    pub fn sample(&self, count: usize, wanted: usize) -> Vec<u32> {
        // Multiples of the golden ratio spread evenly, and keep step with no period.
        let is_drawn = |at: usize, share: f64| (at as f64 * 0.618_033_988_749_895).fract() < share;
        let share = wanted as f64 / count as f64;
        if !self.can_be_scored() || wanted >= count {
            return (0..count as u32).filter(|&at| is_drawn(at as usize, share)).collect();
        }
        let room = (wanted / SHORTEST).max(8) as f64 / self.threads.len() as f64;
        let threads = (self.threads.iter().enumerate())
            .filter_map(|(at, thread)| is_drawn(at, room.max(share)).then_some(thread));
        let share = wanted as f64 / threads.clone().map(Vec::len).sum::<usize>() as f64;
        let mut kept = Vec::new();
        for thread in threads {
            let windows = (thread.len() as f64 * share / 64.0).clamp(1.0, WINDOWS as f64).floor();
            let is_kept = |at: usize| (at as f64 * windows / thread.len() as f64).fract() < share;
            kept.extend((0..thread.len()).filter(|&at| is_kept(at)).map(|at| thread[at]));
        }
        kept.sort_unstable();
        kept
    }
}
