//! Which ranks keep each other's parity.
//!
//! Hosts form groups, and a group's first ranks form a set, its second ranks another, and so on. So no set
//! has two members on one host.

use std::collections::HashMap;

/// Parity adds a seventh to a full group's bytes. A group survives the loss of one host.
const MOST_HOSTS: usize = 8;

#[derive(Debug, PartialEq)]
pub struct Set {
    pub number: usize,
    pub members: Vec<usize>,
    /// Whether the last member has its part in another set, and only holds this one's parity.
    pub has_helper: bool,
}

/// All sets, given each rank's host. With one host there are none.
pub fn of<Host: Eq + std::hash::Hash>(hosts: impl IntoIterator<Item = Host>) -> Vec<Set> {
    let (mut numbers, mut by_host) = (HashMap::new(), Vec::<Vec<usize>>::new());
    for (rank, host) in hosts.into_iter().enumerate() {
        let number = *numbers.entry(host).or_insert(by_host.len());
        by_host.resize_with(by_host.len().max(number + 1), Vec::new);
        by_host[number].push(rank);
    }
    let (count, mut sets) = (by_host.len(), Vec::new());
    let groups = if count > 1 { count.div_ceil(MOST_HOSTS) } else { 0 };
    for group in 0..groups {
        let hosts = &by_host[group * count / groups..(group + 1) * count / groups];
        for place in 0..hosts.iter().map(Vec::len).max().unwrap_or(0) {
            let mut members: Vec<_> =
                hosts.iter().filter_map(|it| it.get(place).copied()).collect();
            let has_helper = members.len() == 1;
            if has_helper {
                let others = Vec::from_iter(hosts.iter().filter(|it| it.len() <= place).flatten());
                members.push(*others[place % others.len()]);
            }
            sets.push(Set { number: sets.len(), members, has_helper });
        }
    }
    sets
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_rank_s_part_is_in_one_set_whose_members_are_on_different_hosts() {
        let mut dice = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let most = dice.usize(2..30);
            let hosts: Vec<_> = [0, 1]
                .into_iter()
                .chain((0..dice.usize(..60)).map(|_| dice.usize(..most)))
                .collect();
            let mut protected = Vec::<usize>::new();
            for set in of(&hosts) {
                let apart = std::collections::HashSet::<_>::from_iter(
                    set.members.iter().map(|it| hosts[*it]),
                );
                assert!(
                    apart.len() == set.members.len() && (2..=MOST_HOSTS).contains(&apart.len())
                );
                protected.extend(&set.members[..set.members.len() - usize::from(set.has_helper)]);
            }
            protected.sort_unstable();
            assert_eq!(protected, Vec::<usize>::from_iter(0..hosts.len()));
        }
        assert_eq!(of(["one", "one"]), []);
    }
}
