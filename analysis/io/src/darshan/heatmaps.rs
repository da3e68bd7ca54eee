//! The heatmap module: each rank's bytes over time, through each interface, whatever the file.

use anyhow::Result;

use super::modules::{BASE, how_many};
use super::region::Region;
use crate::{Interface, Job, Log, Record, sum};

/// Sums the ranks' bins, which are equally wide. Some ranks may have one more than others.
pub fn read(region: &mut Region, job: &Job, log: &mut Log) -> Result<()> {
    while !region.is_over()? {
        // The width and the number of bins are followed by two pointers.
        let words = region.words(BASE + 4)?;
        let (path, bin_s) = (job.path(words.int(0) as u64), words.seconds(BASE));
        let (bins, name) = (words.int(BASE + 1), path.trim_start_matches("heatmap:"));
        let is_new = !log.heatmaps.contains_key(name);
        region.budget.spend(if is_new { 256 + name.len() } else { 0 })?;
        let heatmap = log.heatmaps.entry(name.into()).or_default();
        heatmap.bin_s = bin_s;
        let bins = how_many(bins, 0, region)?;
        for sums in [&mut heatmap.bytes_written, &mut heatmap.bytes_read] {
            for bin in 0..bins {
                let bytes = region.words(1)?.count(0);
                if bin == sums.len() {
                    region.budget.spend(8)?;
                    sums.push(0);
                }
                sums[bin] = sums[bin].saturating_add(bytes);
            }
        }
    }
    Ok(())
}

/// A heatmap also counts the files that Darshan kept no record of.
pub fn note_unrecorded(log: &Log, job: &mut Job) {
    use Interface::*;
    for (name, interface) in [("POSIX", Posix), ("STDIO", Stdio), ("MPIIO", MpiIo), ("DFS", Dfs)] {
        let Some(heatmap) = log.heatmaps.get(name) else { continue };
        let seen = sum(heatmap.bytes_read.iter().chain(&heatmap.bytes_written).copied());
        let records = job.records.iter().filter(|it| it.interface == interface);
        let missing = seen.saturating_sub(sum(records.map(Record::bytes)));
        // Each call's bytes are rounded as they are spread over its bins.
        if missing > (seen / 100).max(1 << 20) {
            job.lacks_records = true;
            job.notes.push(format!(
                "the heatmap shows that {}% of the bytes through {} are in no file's record",
                (100.0 * missing as f64 / seen as f64).round(),
                interface.title()
            ));
        }
    }
}
