//! The totals of a job, or of the centre's files.

use laggard_io::{Interface, Summary, lmt, summary};
use laggard_studies::io::{Totals, time};
use laggard_units::{bytes, percent};
use laggard_words::{Grid, plural, wrap};

use super::words;

const INTERFACES: Grid = Grid { names: 5, figures: &[5, 9, 9, 8, 9, 9, 8, 8] };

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
    let Summary { posix, stdio, daos, dfs, mpiio, hdf5, pnetcdf, .. } = summary;
    let all = Interface::ALL.into_iter().zip([posix, stdio, daos, dfs, mpiio, hdf5, pnetcdf]);
    let rows: String = all
        .filter_map(|(interface, it)| Some((interface.title(), it.as_ref()?)))
        .map(row)
        .collect();
    if rows.is_empty() {
        return "\nIt has no records of I/O.\n".into();
    }
    let titles = ["", "files", "reads", "read", "time", "writes", "written", "time", "metadata"];
    let mut out = format!("\n{}{rows}\nTimes are summed over processes.", line(titles));
    if [dfs, mpiio, hdf5, pnetcdf].iter().any(|it| it.is_some()) {
        out += " A library's bytes count in those it calls too.";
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
    if it.rows_in_conflict > 0 {
        let rows = plural(it.rows_in_conflict as u64, "row");
        parts.push(format!("{rows} left out, at odds with another of the same time"));
    }
    parts.extend(it.oss_cpu.map(|it| format!("storage servers' CPUs {} busy", percent(it))));
    parts.extend(it.mds_cpu.map(|it| format!("metadata servers' {}", percent(it))));
    wrap("LMT    ", &parts.join("; "))
}
