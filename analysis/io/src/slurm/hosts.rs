//! Slurm's short form of a list of nodes: `login1,nid[0001-0004,0009],r[1-2]n[1-8]`.

use std::ops::RangeInclusive;

use anyhow::{Context, Result};

use crate::text::quoted;

const MOST_HOSTS: u32 = 1 << 20;

/// Some text, and then each number of some ranges, with its width.
type Part<'a> = (&'a str, Vec<(RangeInclusive<u32>, usize)>);

fn patterns(list: &str) -> Option<Vec<Vec<Part<'_>>>> {
    let mut is_inside = false;
    let is_between = |c| {
        is_inside = (is_inside || c == '[') && c != ']';
        c == ',' && !is_inside
    };
    let range = |text: &str| {
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        let numbers = first.parse().ok()?..=last.parse().ok()?;
        (!numbers.is_empty() && first.len() < 16).then_some((numbers, first.len()))
    };
    let mut all = Vec::new();
    for pattern in list.split(is_between).map(str::trim).filter(|it| !it.is_empty()) {
        let parts = pattern.split_inclusive(']').map(|part| match part.split_once('[') {
            None => (!part.ends_with(']')).then(|| (part, Vec::new())),
            Some((text, ranges)) => Some((
                text,
                ranges.strip_suffix(']')?.split(',').map(range).collect::<Option<_>>()?,
            )),
        });
        all.push(parts.collect::<Option<_>>().filter(|_| pattern.len() < 1 << 20)?);
    }
    Some(all)
}

/// How many nodes a list names, if it is well formed and they are not impossibly many.
pub(super) fn count(list: &str) -> Option<u32> {
    let size = |(_, ranges): &Part| {
        ranges.iter().map(|(it, _)| f64::from(it.end() - it.start()) + 1.0).sum::<f64>().max(1.0)
    };
    let all: f64 = patterns(list)?.iter().map(|it| it.iter().map(size).product::<f64>()).sum();
    (all <= f64::from(MOST_HOSTS)).then_some(all as u32)
}

/// Each name in a list of nodes.
pub fn hosts(list: &str) -> Result<Vec<String>> {
    let patterns = count(list).and_then(|_| patterns(list));
    let mut all = Vec::new();
    for parts in patterns.with_context(|| format!("{} is not a list of nodes", quoted(list)))? {
        let mut names = vec![String::new()];
        for (text, ranges) in parts {
            names.iter_mut().for_each(|name| *name += text);
            anyhow::ensure!(names[0].len() < 256, "{} has too long a name", quoted(list));
            if !ranges.is_empty() {
                let numbers = ranges.into_iter().flat_map(|(numbers, width)| {
                    numbers.map(move |number| format!("{number:0width$}"))
                });
                let numbers: Vec<_> = numbers.collect();
                let longer = |name| numbers.iter().map(move |number| format!("{name}{number}"));
                names = names.into_iter().flat_map(longer).collect();
            }
        }
        all.append(&mut names);
    }
    Ok(all)
}
