//! Recognises a site in another build, in which its line or address has moved.

use std::collections::{BTreeMap, BTreeSet};

use super::figures::{Figures, Key};
use super::sides::Side;

/// Gives each site one key on both sides. Returns the former names of those that moved.
pub fn unify(before: &mut Side, after: &mut Side) -> BTreeMap<Key, String> {
    let mut groups = Groups::new();
    for (at, side) in [&*before, &*after].into_iter().enumerate() {
        // Origins come and go by chance, so they alone do not say whether lines have moved.
        for key in side.0.iter().flat_map(|run| run.figures.0.keys().chain(&run.sites)) {
            let (name, numbers) = split(&key.name);
            groups.entry(Key { name, ..key.clone() }).or_default()[at]
                .insert((numbers, key.clone()));
        }
    }
    let (mut moves, mut renamed) = ([BTreeMap::new(), BTreeMap::new()], BTreeMap::new());
    for (old, new) in under_other_functions(&groups) {
        renamed.insert(new.clone(), old.name.clone());
        moves[0].insert(old, new);
    }
    for (stem, sides) in groups {
        let [old, new] = &sides;
        if old.is_subset(new) || new.is_subset(old) {
            continue;
        }
        if old.len() == new.len() {
            for ((_, old), (_, new)) in old.iter().zip(new).filter(|(old, new)| old != new) {
                moves[0].insert(old.clone(), new.clone());
                renamed.insert(new.clone(), old.name.clone());
            }
        } else {
            // Nothing says which became which, but their sum is still comparable.
            for (moves, keys) in moves.iter_mut().zip(sides) {
                moves.extend(keys.into_iter().map(|(_, key)| (key, stem.clone())));
            }
        }
    }
    for (side, moves) in [before, after].into_iter().zip(moves) {
        for run in &mut side.0 {
            let Figures(figures) = std::mem::take(&mut run.figures);
            for (key, sum) in figures {
                run.figures.add(moves.get(&key).cloned().unwrap_or(key), sum);
            }
        }
    }
    renamed
}

/// The keys of each side, by what they have in common.
type Groups = BTreeMap<Key, [BTreeSet<Numbered>; 2]>;

/// Pairs the sites of a function that only one side has with those on the same lines of the other.
fn under_other_functions(groups: &Groups) -> Vec<(Key, Key)> {
    let mut lines: BTreeMap<Key, [Vec<&Key>; 2]> = BTreeMap::new();
    for sides in groups.values().filter(|sides| sides.iter().any(BTreeSet::is_empty)) {
        for (at, keys) in sides.iter().enumerate() {
            for (_, key) in keys {
                let words = key.name.split(' ').skip_while(|word| file_and_line(word).is_none());
                let name = words.collect::<Vec<_>>().join(" ");
                if !name.is_empty() {
                    lines.entry(Key { name, ..key.clone() }).or_default()[at].push(key);
                }
            }
        }
    }
    let pair = |[old, new]: [Vec<&Key>; 2]| match (&old[..], &new[..]) {
        (&[old], &[new]) => Some((old.clone(), new.clone())),
        _ => None,
    };
    lines.into_values().filter_map(pair).collect()
}

/// A key that sorts as its site lies in the source.
type Numbered = (Vec<u64>, Key);

/// A name without its lines, addresses and `#2`, and those numbers.
fn split(name: &str) -> (String, Vec<u64>) {
    let (mut words, mut numbers) = (Vec::new(), Vec::new());
    for word in name.split(' ') {
        let address = word
            .rsplit_once("+0x")
            .and_then(|(module, hex)| Some((module, u64::from_str_radix(hex, 16).ok()?)));
        let twin = word.strip_prefix('#').filter(|_| !numbers.is_empty());
        match (file_and_line(word).or(address), twin.and_then(|number| number.parse().ok())) {
            (Some((stem, number)), _) => {
                words.push(stem);
                numbers.push(number);
            }
            (None, Some(number)) => numbers.push(number),
            (None, None) => words.push(word),
        }
    }
    (words.join(" "), numbers)
}

fn file_and_line(word: &str) -> Option<(&str, u64)> {
    let (file, line) = word.rsplit_once(':')?;
    file.rsplit_once('.').filter(|(_, ending)| ending.starts_with(char::is_alphabetic))?;
    Some((file, line.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use super::split;

    #[test]
    fn only_what_a_build_moves_is_taken_from_a_name() {
        assert_eq!(split("relax heat.c:20 #2 (loop)"), ("relax heat.c (loop)".into(), vec![20, 2]));
        assert_eq!(split("a.out+0x1f (barrier)"), ("a.out (barrier)".into(), vec![31]));
        for name in ["phase:2", "level #3", "v1.5:3", "a  b", ""] {
            assert_eq!(split(name), (name.into(), vec![]));
        }
    }
}
