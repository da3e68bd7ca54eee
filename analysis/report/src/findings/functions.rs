//! From samples to the functions in which one thread spent more than its peers.

use std::collections::HashMap;

use laggard_blame::thresholds::SURE_DEVIATIONS;
use laggard_dump::tables::SpotFrame;

use super::{Function, Pair};

/// An inlined function is named for itself if it has at least the first of these shares of the function
/// that holds the code, and at most the second of its caller. With more, the caller's name says the same.
const LEAST_INLINED: f64 = 0.05;
const MOST_INLINED: f64 = 0.9;
/// A function with less than this share of the first one's time is left out.
const LEAST_LISTED: f64 = 0.05;
const MOST_LISTED: usize = 5;

/// Some samples at one instruction.
#[derive(Clone)]
pub(super) struct Weighed {
    /// Outermost first.
    pub frames: Vec<SpotFrame>,
    pub samples: u64,
    pub ns: u64,
}

impl Weighed {
    /// Whether its code only waits for another thread.
    pub fn spins(&self) -> bool {
        self.frames.first().is_some_and(|frame| frame.spins == Some(true))
    }
}

type Path<'a> = Vec<Option<&'a str>>;

#[derive(Default)]
struct Sum<'a> {
    /// Of the late one, and of the mean peer.
    ns: [f64; 2],
    variance: f64,
    lines: HashMap<(Option<&'a str>, Option<u32>), u64>,
}

/// By function. `others` are the samples of so many `peers`.
fn sums<'a>(own: &'a [Weighed], others: &'a [Weighed], peers: usize) -> HashMap<&'a str, Sum<'a>> {
    let mut totals: HashMap<Path, f64> = HashMap::new();
    for it in own.iter().chain(others) {
        (1..=it.frames.len()).for_each(|depth| {
            *totals.entry(path(&it.frames[..depth])).or_default() += it.ns as f64
        });
    }
    let mut sums: HashMap<&str, Sum> = HashMap::new();
    for (side, (all, weight)) in
        [(own, 1.0), (others, 1.0 / peers.max(1) as f64)].into_iter().enumerate()
    {
        for it in all.iter().filter(|it| it.samples > 0) {
            let Some(frame) = telling_frame(&it.frames, &totals) else { continue };
            let sum =
                sums.entry(frame.function.as_deref().unwrap_or("(parallel region)")).or_default();
            let ns = it.ns as f64 * weight;
            sum.ns[side] += ns;
            sum.variance += ns * ns / it.samples as f64;
            if side == 0 {
                crate::add(
                    sum.lines.entry((frame.file.as_deref(), frame.line)).or_default(),
                    it.ns,
                );
            }
        }
    }
    sums
}

/// The functions that take either side longest.
pub(super) fn beside_peers(own: &[Weighed], others: &[Weighed], peers: usize) -> Vec<Pair> {
    let pair = |(name, Sum { ns: [own_ns, peer_ns], .. }): (&str, Sum)| Pair {
        name: name.into(),
        own_ns: own_ns as u64,
        peer_ns: peer_ns as u64,
    };
    let mut pairs: Vec<Pair> = sums(own, others, peers).into_iter().map(pair).collect();
    let longer_ns = |it: &Pair| it.own_ns.max(it.peer_ns);
    pairs.sort_by(|a, b| longer_ns(b).cmp(&longer_ns(a)).then_with(|| a.name.cmp(&b.name)));
    let least_ns = pairs.first().map_or(0.0, |first| LEAST_LISTED * longer_ns(first) as f64);
    pairs.retain(|it| longer_ns(it) as f64 >= least_ns);
    pairs.truncate(MOST_LISTED + 1);
    pairs
}

/// Those in which the late one surely spent more, by most first.
pub(super) fn beyond_peers(own: &[Weighed], others: &[Weighed], peers: usize) -> Vec<Function> {
    let function = |(name, Sum { ns: [own_ns, peer_ns], variance, lines }): (&str, Sum)| {
        let is_sure = own_ns - peer_ns >= SURE_DEVIATIONS.get() as f64 * variance.sqrt();
        let ((file, line), _) =
            lines.into_iter().max_by_key(|&(line, ns)| (ns, line)).filter(|_| is_sure)?;
        let (file, is_own) = (file.map(laggard_run::source::file_name), peer_ns == 0.0);
        Some(Function { name: name.to_owned(), file, line, ns: (own_ns - peer_ns) as u64, is_own })
    };
    let mut functions: Vec<Function> =
        sums(own, others, peers).into_iter().filter_map(function).collect();
    functions.sort_by(|a, b| b.ns.cmp(&a.ns).then_with(|| a.name.cmp(&b.name)));
    let least_ns = functions.first().map_or(0.0, |first| LEAST_LISTED * first.ns as f64);
    functions.retain(|function| function.ns as f64 >= least_ns);
    functions.truncate(MOST_LISTED);
    functions
}

fn path(frames: &[SpotFrame]) -> Path<'_> {
    frames.iter().map(|frame| frame.function.as_deref()).collect()
}

/// The innermost frame that tells these samples from others of the function that holds them.
fn telling_frame<'a>(
    frames: &'a [SpotFrame],
    totals: &HashMap<Path, f64>,
) -> Option<&'a SpotFrame> {
    let total = |depth: usize| totals.get(&path(&frames[..=depth])).copied().unwrap_or(0.0);
    let says_nothing = |frame: &SpotFrame| {
        let name = frame.function.as_deref();
        name.is_none_or(|name| matches!(name, "main" | "MAIN__") || name.contains(" of line "))
    };
    let tells = |&depth: &usize| {
        let is_distinct =
            total(depth) <= MOST_INLINED * total(depth - 1) || says_nothing(&frames[depth - 1]);
        is_distinct && total(depth) >= LEAST_INLINED * total(0)
    };
    frames.get((1..frames.len()).rfind(tells).unwrap_or(0))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(functions: &[&str], samples: u64) -> Weighed {
        let frame =
            |name: &&str| SpotFrame { function: Some(name.to_string()), ..SpotFrame::default() };
        Weighed { frames: functions.iter().map(frame).collect(), samples, ns: samples * 4 }
    }

    fn named(own: &[Weighed], others: &[Weighed], peers: usize) -> Vec<(String, u64)> {
        beyond_peers(own, others, peers).into_iter().map(|it| (it.name, it.ns)).collect()
    }

    #[test]
    fn only_what_chance_would_not_give_is_named() {
        let own = [at(&["forces"], 520), at(&["walls"], 100), at(&["rare"], 5)];
        assert_eq!(named(&own, &[at(&["forces"], 1500)], 3), [("walls".into(), 400)]);
        assert_eq!(named(&[at(&["forces"], 110)], &[at(&["forces"], 90)], 1), []);
    }

    #[test]
    fn an_inlined_function_is_named_where_it_tells_code_apart() {
        assert_eq!(named(&[at(&["rebuild", "work"], 100)], &[], 0), [("rebuild".into(), 400)]);
        let own = [at(&["step", "walls", "work"], 100), at(&["step", "forces", "work"], 300)];
        assert_eq!(named(&own, &own[1..], 1), [("walls".into(), 400)]);
        assert_eq!(named(&[at(&["main", "solve", "work"], 50)], &[], 0), [("solve".into(), 200)]);
    }
}
