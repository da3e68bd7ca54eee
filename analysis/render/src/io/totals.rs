//! The totals of a job, or of the centre's files.

use laggard_io::{Summary, lmt, summary};
use laggard_studies::io::{Totals, time};
use laggard_units::{bytes, percent};
use laggard_words::{Grid, plural, wrap};

use super::words;

const INTERFACES: Grid = Grid { names: 4, figures: &[5, 9, 9, 8, 9, 9, 8, 9] };

/// The text of `laggard io summary`.
pub fn summary(totals: &Totals) -> String {
    let mut out = String::new();
    if let Some((job, summary)) = totals.job.as_ref().zip(totals.summary.as_ref()) {
        out += &(words::heading(job, totals.slurm.as_ref()) + &table(summary));
    }
    if let Some(jobs) = totals.sacct_jobs {
        out += &wrap("sacct  ", &plural(jobs as u64, "job"));
    }
    out.extend(totals.lmt.as_ref().map(monitored));
    out.extend(totals.job.as_ref().map(|job| words::notes(&job.notes)));
    out
}

fn table(summary: &Summary) -> String {
    let line = |cells: [&str; 9]| INTERFACES.heading(cells[0], &cells[1..]);
    let row = |(name, it): (&str, &summary::Totals)| {
        let [read_s, write_s, meta_s] = [it.read_time_s, it.write_time_s, it.meta_time_s].map(time);
        let [files, reads, writes] =
            [it.distinct_files, it.reads, it.writes].map(|it| it.to_string());
        let (read, written) = (bytes(it.bytes_read), bytes(it.bytes_written));
        line([name, &files, &reads, &read, &read_s, &writes, &written, &write_s, &meta_s])
    };
    let all = [("POSIX", &summary.posix), ("stdio", &summary.stdio), ("MPI-IO", &summary.mpiio)];
    let rows: String =
        all.iter().filter_map(|(name, it)| Some((*name, it.as_ref()?))).map(row).collect();
    if rows.is_empty() {
        return "\nIt has no records of I/O.\n".into();
    }
    let titles = ["", "files", "reads", "read", "time", "writes", "written", "time", "metadata"];
    let mut out = format!("\n{}{rows}\nTimes are summed over processes.", line(titles));
    if summary.mpiio.is_some() && summary.posix.is_some() {
        out += " MPI-IO's bytes are among POSIX's too.";
    }
    out += "\n";
    if let Some(it) = &summary.lustre {
        let (files, targets) =
            (plural(it.distinct_files, "file"), plural(it.distinct_osts, "storage target"));
        out += &wrap("Lustre ", &format!("{files} on {targets}"));
    }
    out
}

fn monitored(it: &lmt::Totals) -> String {
    let mut parts = Vec::new();
    parts.extend(
        it.first.iter().zip(&it.last).map(|(first, last)| format!("from {first} to {last}")),
    );
    if it.osts > 0 {
        let (targets, read) = (plural(it.osts as u64, "storage target"), bytes(it.bytes_read));
        parts.push(format!("{targets} read {read} and wrote {}", bytes(it.bytes_written)));
    }
    if it.steps_with_a_decrease > 0 {
        let steps = plural(it.steps_with_a_decrease as u64, "step");
        parts.push(format!("{steps} left out, in which a counter fell"));
    }
    parts.extend(it.oss_cpu.map(|it| format!("storage servers' CPUs {} busy", percent(it))));
    parts.extend(it.mds_cpu.map(|it| format!("metadata servers' {}", percent(it))));
    wrap("LMT    ", &parts.join("; "))
}
