//! A row for each burst, as CSV.

use std::fmt::Write;

use anyhow::Result;
use laggard_bursts::Label;
use laggard_studies::bursts::{Bursts, DURATION};
use laggard_words::csv_field;

const PIECE_BYTES: usize = 1 << 20;

/// Passes the text to `print`, a piece at a time.
pub fn write_csv(
    bursts: &Bursts,
    labels: &[Label],
    mut print: impl FnMut(&str) -> std::io::Result<()>,
) -> Result<()> {
    let (is_from_run, has_sites) = (!bursts.start_ns.is_empty(), !bursts.site.is_empty());
    let mut out =
        format!("burst{}", if is_from_run { ",rank,thread,timeline,start_ns" } else { "" });
    for (name, _) in &bursts.metrics {
        let name = match name.as_str() {
            DURATION if bursts.is_in_ns => "duration_ns",
            "burst" | "cluster" => &format!("input_{name}"),
            other => other,
        };
        write!(out, ",{}", csv_field(name))?;
    }
    out += if has_sites { ",site,cluster\n" } else { ",cluster\n" };
    let sites: Vec<String> = bursts.sites.iter().map(|it| csv_field(it)).collect();
    for (row, label) in labels.iter().enumerate() {
        write!(out, "{row}")?;
        if is_from_run {
            let (lane, thread) = (&bursts.lanes[bursts.lane[row] as usize], bursts.thread[row]);
            write!(out, ",{},{thread},{},{}", lane.rank, lane.timeline, bursts.start_ns[row])?;
        }
        for (_, values) in &bursts.metrics {
            match values[row] {
                value if value.is_nan() => out.push(','),
                value if value == value as i64 as f64 => write!(out, ",{}", value as i64)?,
                value => write!(out, ",{value:?}")?,
            }
        }
        if has_sites {
            write!(out, ",{}", sites[bursts.site[row] as usize])?;
        }
        writeln!(out, ",{label}")?;
        if out.len() >= PIECE_BYTES {
            print(&std::mem::take(&mut out))?;
        }
    }
    Ok(print(&out)?)
}
