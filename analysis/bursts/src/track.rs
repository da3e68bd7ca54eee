//! Follows clusters from each run to the next.
//!
//! Clusters that share a site start in one group. A group with several on each side is then split by
//! where they come in the sequence, counted from the clusters that are already paired, and failing
//! that by nearest neighbours.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::labels::{Label, NOISE, count_clusters};
use crate::points::Points;
use crate::sequences::Sequences;
use crate::sets::{Sets, singles};
use crate::tree::Tree;

/// The share of a cluster's bursts that makes a link.
const LINK: f64 = 0.15;
/// The bursts of a cluster that stand for it in space.
const DELEGATES: usize = 200;

/// One run, or window of one. All frames share their scales, and their numbering of sites.
pub struct Frame {
    /// Its bursts.
    pub points: Points,
    /// Their clusters.
    pub labels: Vec<Label>,
    /// Their order and sites.
    pub sequences: Sequences,
}

/// A cluster: its side, 0 or 1, and its label.
type Member = (usize, Label);
type Group = Vec<Member>;

/// Each track's clusters in each frame. `extensive` has, for each dimension that is the logarithm of
/// an amount of work, the distance that stands for a factor of e; and 0 for the others.
pub fn track(frames: &[Frame], extensive: &[f64]) -> Vec<Vec<Vec<Label>>> {
    let all: Vec<(usize, Label)> = (frames.iter().enumerate())
        .flat_map(|(at, it)| (0..count_clusters(&it.labels) as Label).map(move |label| (at, label)))
        .collect();
    let mut links = Vec::new();
    for (at, two) in frames.windows(2).enumerate() {
        for group in Pair::new([&two[0], &two[1]], extensive).groups() {
            let placed = |&(side, label): &Member| (at + side, label);
            links.extend(group.windows(2).map(|two| (placed(&two[0]), placed(&two[1]))));
        }
    }
    let by_frame = |group: Group| {
        let mut labels = vec![Vec::new(); frames.len()];
        group.into_iter().for_each(|(frame, label)| labels[frame].push(label));
        labels
    };
    components(&all, links).into_iter().map(by_frame).collect()
}

/// The groups that links make of `members`, which are sorted.
fn components(members: &[Member], links: impl IntoIterator<Item = (Member, Member)>) -> Vec<Group> {
    let mut parents = singles(members.len());
    let mut sets = Sets::new(&mut parents);
    for (a, b) in links {
        if let (Ok(a), Ok(b)) = (members.binary_search(&a), members.binary_search(&b)) {
            sets.join(a as u32, b as u32);
        }
    }
    let mut groups = vec![Vec::new(); members.len()];
    (0..).zip(members).for_each(|(at, &member)| groups[sets.find(at) as usize].push(member));
    groups.retain(|group| !group.is_empty());
    groups
}

fn count_on(side: usize, group: &[Member]) -> usize {
    group.iter().filter(|it| it.0 == side).count()
}

fn is_paired(group: &[Member]) -> bool {
    count_on(0, group) > 0 && count_on(1, group) > 0
}

fn is_ambiguous(group: &[Member]) -> bool {
    count_on(0, group) > 1 && count_on(1, group) > 1
}

/// The pairs that account for enough of their cluster's.
fn frequent<K: Copy + Eq + std::hash::Hash>(
    pairs: impl Iterator<Item = (Member, K)>,
) -> Vec<(Member, K)> {
    let (mut counts, mut totals) = (FxHashMap::default(), FxHashMap::default());
    for pair in pairs {
        *counts.entry(pair).or_insert(0.0) += 1.0;
        *totals.entry(pair.0).or_insert(0.0) += 1.0;
    }
    counts.into_iter().filter(|(it, count)| *count >= LINK * totals[&it.0]).map(|it| it.0).collect()
}

/// Links the clusters that often have the same key, if both sides have that key.
fn links_by<K: Copy + Ord + std::hash::Hash>(
    keys: impl Iterator<Item = (Member, K)>,
) -> Vec<(Member, Member)> {
    let mut keys = frequent(keys);
    keys.sort_unstable_by_key(|&(member, key)| (key, member));
    let shared = keys.chunk_by(|a, b| a.1 == b.1).filter(|it| it[0].0.0 != it[it.len() - 1].0.0);
    shared.flat_map(|it| it.windows(2).map(|two| (two[0].0, two[1].0))).collect()
}

struct Pair<'a> {
    frames: [&'a Frame; 2],
    /// Some bursts of each cluster of each side.
    delegates: [Vec<Vec<u32>>; 2],
    /// What brings the first side's bursts onto the second's.
    shift: Vec<f64>,
}

impl<'a> Pair<'a> {
    fn new(frames: [&'a Frame; 2], extensive: &[f64]) -> Self {
        let delegates = frames.map(|frame| {
            let mut bursts = vec![Vec::new(); count_clusters(&frame.labels)];
            for (at, &label) in (0..).zip(&frame.labels).filter(|it| *it.1 != NOISE) {
                bursts[label as usize].push(at);
            }
            let thin = |all: Vec<u32>| {
                all.iter().copied().step_by(all.len().div_ceil(DELEGATES).max(1)).collect()
            };
            bursts.into_iter().map(thin).collect()
        });
        let mut pair = Self { frames, delegates, shift: vec![0.0; extensive.len()] };
        // The work of a burst may be unchanged, divided among more threads, or scaled with the problem.
        let threads = frames.map(|it| it.sequences.threads.len().max(1) as f64);
        let strong = extensive.iter().map(|unit| unit * (threads[0] / threads[1]).ln()).collect();
        let mean = |side: usize, axis: usize| {
            let Frame { points, labels, .. } = frames[side];
            let clustered = (0..labels.len()).filter(|&at| labels[at] != NOISE);
            let count = clustered.clone().count().max(1);
            clustered.map(|at| points.get(at)[axis]).sum::<f64>() / count as f64
        };
        let moved = |axis| if extensive[axis] > 0.0 { mean(1, axis) - mean(0, axis) } else { 0.0 };
        let (all, mut best) = (pair.members(), (f64::INFINITY, pair.shift.clone()));
        for shift in [pair.shift.clone(), strong, (0..extensive.len()).map(moved).collect()] {
            pair.shift = shift;
            let misfit = pair.neighbours(&all).iter().map(|it| it.2.sqrt()).sum();
            if misfit < best.0 {
                best = (misfit, pair.shift.clone());
            }
        }
        Self { shift: best.1, ..pair }
    }

    fn members(&self) -> Group {
        let of = |side: usize| (0..self.delegates[side].len() as Label).map(move |it| (side, it));
        of(0).chain(of(1)).collect()
    }

    /// For each delegate of a group: its cluster, that of its nearest on the other side, and the
    /// square of their distance.
    fn neighbours(&self, group: &[Member]) -> Vec<(Member, Member, f64)> {
        let bursts = [0, 1].map(|side| -> Vec<u32> {
            let own = group.iter().filter(|it| it.0 == side);
            own.flat_map(|it| &self.delegates[side][it.1 as usize]).copied().collect()
        });
        let member = |side: usize, burst: u32| (side, self.frames[side].labels[burst as usize]);
        let mut found = Vec::new();
        for (from, to, sign) in [(0, 1, 1.0), (1, 0, -1.0)] {
            let tree = Tree::new(&self.frames[to].points.select(&bursts[to]));
            found.extend(bursts[from].iter().filter_map(|&burst| {
                let point = self.frames[from].points.get(burst as usize).iter().zip(&self.shift);
                let point: Vec<f64> = point.map(|(value, shift)| value + sign * shift).collect();
                let (at, away) = tree.nearest(&point, f64::MAX, |_| true)?;
                Some((member(from, burst), member(to, bursts[to][tree.places[at] as usize]), away))
            }));
        }
        found
    }

    fn split_by_nearness(&self, group: &[Member]) -> Vec<Group> {
        components(group, frequent(self.neighbours(group).into_iter().map(|it| (it.0, it.1))))
    }

    fn group_by_site(&self) -> Vec<Group> {
        let keys = || {
            self.frames.iter().enumerate().flat_map(|(side, frame)| {
                let all = frame.labels.iter().zip(&frame.sequences.sites);
                all.filter(|it| *it.0 != NOISE).map(move |(&label, &site)| ((side, label), site))
            })
        };
        let (mut counts, mut totals) = (FxHashMap::default(), FxHashMap::default());
        for (member, site) in keys() {
            *counts.entry((member, site)).or_insert(0usize) += 1;
            *totals.entry((member.0, site)).or_insert(0usize) += 1;
        }
        let (mut holders, mut main_sites) = (FxHashMap::default(), FxHashMap::default());
        for (&(member, site), &count) in &counts {
            let most = holders.entry((member.0, site)).or_insert((count, member));
            *most = (count, member).max(*most);
            let main = main_sites.entry(member).or_insert((count, site));
            *main = (count, site).max(*main);
        }
        // The bursts that a stall has lengthened make a cluster, which must not join their phases.
        let is_telling = |&(member, site): &(Member, u32)| {
            main_sites[&member].1 == site
                || counts[&(member, site)] as f64 >= LINK * totals[&(member.0, site)] as f64
        };
        let (members, mut links) = (self.members(), links_by(keys().filter(is_telling)));
        // A cluster of few bursts may have been swallowed by one of many, in which its sites are rare.
        let alone = components(&members, links.clone()).into_iter().filter(|it| !is_paired(it));
        let alone: FxHashSet<Member> = alone.flatten().collect();
        for (member, site) in frequent(keys().filter(|it| alone.contains(&it.0))) {
            // A few strays do not show that a phase is there.
            let is_alike = |it: &&(usize, Member)| 2 * it.0 >= counts[&(member, site)];
            let holder = holders.get(&(1 - member.0, site)).filter(is_alike);
            links.extend(holder.map(|&(_, holder)| (member, holder)));
        }
        components(&members, links)
    }

    /// A burst's place is the settled group that its thread last went through, and the bursts since.
    fn split_by_sequence(&self, groups: Vec<Group>) -> Vec<Group> {
        let group_of: FxHashMap<Member, usize> = (groups.iter().enumerate())
            .flat_map(|(at, group)| group.iter().map(move |&member| (member, at)))
            .collect();
        let anchors: FxHashSet<usize> = (0..groups.len())
            .filter(|&at| is_paired(&groups[at]) && !is_ambiguous(&groups[at]))
            .collect();
        let mut keys = Vec::new();
        for (side, frame) in self.frames.iter().enumerate() {
            for thread in &frame.sequences.threads {
                let mut anchor = None;
                for (at, &burst) in thread.iter().enumerate() {
                    let member = (side, frame.labels[burst as usize]);
                    match (group_of.get(&member), anchor) {
                        (Some(group), _) if anchors.contains(group) => anchor = Some((*group, at)),
                        (Some(&group), Some((by, then))) => {
                            keys.push((member, (group, by, at - then)))
                        }
                        _ => {}
                    }
                }
            }
        }
        let links = links_by(keys.into_iter());
        let split = |group: Group| match components(&group, links.iter().copied()) {
            parts if is_ambiguous(&group) && parts.iter().all(|it| is_paired(it)) => parts,
            _ => vec![group],
        };
        groups.into_iter().flat_map(split).collect()
    }

    fn groups(&self) -> Vec<Group> {
        let (mut groups, alone): (Vec<_>, Vec<_>) =
            self.group_by_site().into_iter().partition(|it| is_paired(it));
        // Sites may be unknown, or have moved with an edit.
        groups.extend(self.split_by_nearness(&alone.concat()));
        let split = |group: Group| match is_ambiguous(&group) {
            true => self.split_by_nearness(&group),
            false => vec![group],
        };
        self.split_by_sequence(self.split_by_sequence(groups).into_iter().flat_map(split).collect())
    }
}
