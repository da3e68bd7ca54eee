//! Times, sizes, shares and counts, as people read them.

/// A time with three significant digits.
pub fn duration(ns: u64) -> String {
    let units = [(1e9, "s"), (1e6, "ms"), (1e3, "us")];
    let Some((scale, unit)) = units.into_iter().find(|(scale, _)| ns as f64 >= scale * 0.9995)
    else {
        return format!("{ns} ns");
    };
    let value = ns as f64 / scale;
    let decimals = usize::from(value < 99.95) + usize::from(value < 9.995);
    format!("{value:.decimals$} {unit}")
}

/// Three significant digits, with a prefix from a thousand on.
pub fn number(value: f64) -> String {
    let prefixes = [(1e12, " T"), (1e9, " G"), (1e6, " M"), (1e3, " k")];
    let found = prefixes.into_iter().find(|(scale, _)| value.abs() >= scale * 0.9995);
    let (scale, prefix) = found.unwrap_or((1.0, ""));
    match (value / scale).abs() {
        0.0 => "0".into(),
        ..0.01 | 1e4.. => format!("{value:.2e}"),
        size => {
            let decimals = [99.95, 9.995, 0.9995, 0.09995].iter().filter(|it| size < **it).count();
            format!("{:.decimals$}{prefix}", value / scale)
        }
    }
}

/// A number with all its whole digits, and at least three significant ones.
pub fn in_full(value: f64) -> String {
    let short = format!("{value:.2e}").parse().unwrap_or(value);
    match value.abs() {
        100.0..1e15 => format!("{value:.0}"),
        0.0 | 1e-4..100.0 => short.to_string(),
        _ => format!("{short:e}"),
    }
}

/// A size in binary units.
pub fn bytes(count: u64) -> String {
    let power = (count.max(1).ilog2() / 10).min(4);
    let unit = ["B", "KiB", "MiB", "GiB", "TiB"][power as usize];
    let value = count as f64 / 1024f64.powi(power as i32);
    format!("{value:.0$} {unit}", usize::from(power > 0 && value < 9.95))
}

/// A fraction as a percentage, with a decimal while it is small.
pub fn percent(fraction: f64) -> String {
    format!("{:.1$}%", fraction * 100.0, usize::from(fraction < 0.0995))
}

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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_round_into_the_next_unit() {
        let shown = [0, 999, 1000, 9_996, 999_600, 12_340_000, 7_200_000_000_000].map(duration);
        assert_eq!(shown, ["0 ns", "999 ns", "1.00 us", "10.0 us", "1.00 ms", "12.3 ms", "7200 s"]);
    }

    #[test]
    fn ranks_read_as_runs() {
        assert_eq!([&[3][..], &[7, 0, 1, 2, 8]].map(rank_list), ["rank 3", "ranks 0-2,7,8"]);
        assert_eq!(rank_list(&[0, 2, 4, 6, 8, 9, 11]), "ranks 0,2,4,6 and 3 more");
    }
}
