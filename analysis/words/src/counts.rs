//! Counts and lists, as people read them.

/// A count with its noun, which takes an `s` unless there is one.
pub fn plural(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Ranks in order, as `rank 3` or `ranks 0-2,7`. A long list is cut short.
pub fn rank_list(ranks: &[u32]) -> String {
    const MOST_RUNS: usize = 4;
    let mut ranks = ranks.to_vec();
    ranks.sort_unstable();
    ranks.dedup();
    let runs: Vec<&[u32]> = ranks.chunk_by(|a, b| a + 1 == *b).collect();
    let text = |run: &&[u32]| match run {
        [first, _, .., last] => format!("{first}-{last}"),
        _ => run.iter().map(u32::to_string).collect::<Vec<_>>().join(","),
    };
    let shown: Vec<String> = runs.iter().take(MOST_RUNS).map(text).collect();
    let more = match runs.iter().skip(MOST_RUNS).map(|run| run.len()).sum::<usize>() {
        0 => String::new(),
        more => format!(" and {more} more"),
    };
    format!("rank{} {}{more}", if ranks.len() == 1 { "" } else { "s" }, shown.join(","))
}

#[test]
fn ranks_read_as_runs() {
    assert_eq!([&[3][..], &[7, 0, 1, 2, 8]].map(rank_list), ["rank 3", "ranks 0-2,7,8"]);
    assert_eq!(rank_list(&[0, 2, 4, 6, 8, 9, 11]), "ranks 0,2,4,6 and 3 more");
}
