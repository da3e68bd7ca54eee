//! Sets of CPUs as Linux writes them: `0-3,8`.

/// More than any kernel supports, so that a damaged list cannot take all memory.
const MOST_CPUS: usize = 1 << 16;

/// The numbers in a list.
pub fn parse_cpu_list(text: &str) -> Vec<u32> {
    let range = |part: &str| {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        Some(first.parse::<u32>().ok()?..=last.parse().ok()?)
    };
    text.trim().split(',').filter_map(range).flatten().take(MOST_CPUS).collect()
}

/// The list of some numbers, which must be in order.
pub fn format_cpu_list(cpus: &[u32]) -> String {
    let text = |run: &[u32]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    cpus.chunk_by(|a, b| a.checked_add(1) == Some(*b)).map(text).collect::<Vec<_>>().join(",")
}
