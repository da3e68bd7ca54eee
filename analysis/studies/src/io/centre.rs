//! What the centre recorded beside the jobs: Slurm's accounts, and LMT's counters.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use laggard_io::Zone;
use laggard_io::lmt::{self, Kind, Monitor, Sample, Samples, Totals};
use laggard_io::slurm::{self, Match, Options, Row};
use laggard_progress::{Progress, remark};
use laggard_words::plural;
use rustc_hash::FxHashMap;

use crate::sheet::{Decimal, Sheet};

/// The centre's files. There may be none.
#[derive(Default)]
pub struct Sources {
    /// The output of Slurm's `sacct`.
    pub sacct: Vec<PathBuf>,
    /// Its columns, if it has no header.
    pub sacct_format: Option<String>,
    /// LMT's databases as SQLite, or their tables as CSV.
    pub lmt: Vec<PathBuf>,
    /// That of the times in them.
    pub zone: Zone,
    /// For CSV files that leave it in doubt.
    pub decimal: Option<Decimal>,
}

/// What they hold.
#[derive(Default)]
pub struct Centre {
    /// By the id that the job saw.
    pub slurm: FxHashMap<u64, Vec<Row>>,
    /// The servers' load over time, and its sums.
    pub lmt: Option<(Monitor, Totals)>,
}

impl Centre {
    /// Reads every file.
    pub fn read(sources: &Sources) -> Result<Self> {
        let _progress = Progress::start("reading Slurm's and LMT's files", None);
        let zone = sources.zone.clone();
        let options = Options { zone: zone.clone(), format: sources.sacct_format.clone() };
        let (mut slurm, mut nameless) = (FxHashMap::<u64, Vec<Row>>::default(), 0);
        for path in &sources.sacct {
            let accounts = slurm::read(path, &options)?;
            accounts.note(path).iter().for_each(|note| remark(note));
            for row in accounts.rows {
                match row.raw_id {
                    Some(id) => slurm.entry(id).or_default().push(row),
                    None => nameless += 1,
                }
            }
        }
        if nameless > 0 {
            let rows = plural(nameless, "row");
            remark(&format!(
                "left out {rows} of sacct without a plain id; add the column JobIDRaw"
            ));
        }

        let mut samples = Samples::default();
        for path in &sources.lmt {
            let outcome = match lmt::is_database(path) {
                true => samples.read_database(path, &zone),
                false => read_sheet(path, &zone, sources.decimal, &mut samples),
            };
            outcome.with_context(|| format!("cannot read {}", path.display()))?;
        }
        let lmt = (!sources.lmt.is_empty()).then(|| {
            let ((steps, totals), mut monitor) = (samples.steps(&zone), Monitor::default());
            steps.iter().for_each(|step| monitor.add(step));
            if totals.rows_in_conflict > 0 {
                let rows = plural(totals.rows_in_conflict as u64, "row");
                remark(&format!(
                    "left out {rows} of LMT that share a time with another and disagree with it; \
                    if the times have lost their seconds, as in a spreadsheet, export them again"
                ));
            }
            (monitor, totals)
        });
        Ok(Self { slurm, lmt })
    }

    pub(crate) fn monitor(&self) -> Option<&Monitor> {
        self.lmt.as_ref().map(|(monitor, _)| monitor)
    }

    /// The period is in seconds since 1970.
    pub fn find(&self, id: Option<u64>, [start, end]: [f64; 2]) -> Option<Match> {
        let rows: Vec<_> = self.slurm.get(&id?)?.iter().collect();
        Match::find(&rows, start as i64, end as i64)
    }

    /// The same for one job, whose notes say why if it is not found.
    pub fn find_job(&self, job: &mut laggard_io::Job) -> Option<Match> {
        let found = self.find(job.job_id, [job.start_unix_s, job.end_unix_s]);
        if found.is_none() && !self.slurm.is_empty() {
            job.notes.push(match job.job_id {
                Some(id) if self.slurm.contains_key(&id) => {
                    format!("sacct has job {id} only at another time; see --time-zone")
                }
                Some(id) => format!("sacct's output lacks job {id}"),
                None => "it has no job id to look for in sacct's output".into(),
            });
        }
        found
    }
}

const TIME: &[&str] = &["timestamp", "time"];
/// In the order of [`Kind::ALL`].
const NAMES: [&[&str]; 3] =
    [&["ost", "ost_name"], &["oss", "oss_name", "hostname"], &["mds", "mds_name"]];
const COUNTERS: [&[&str]; 3] = [&["read_bytes"], &["write_bytes"], &["pct_cpu", "cpu"]];

fn read_sheet(
    path: &Path,
    zone: &Zone,
    decimal: Option<Decimal>,
    samples: &mut Samples,
) -> Result<()> {
    let layout = |keys: &[String]| {
        let find = |names: &[&str]| keys.iter().position(|key| names.contains(&&**key));
        let (kind, name) =
            Kind::ALL.into_iter().zip(NAMES).find_map(|(k, n)| Some((k, find(n)?)))?;
        let [read, written, cpu] = COUNTERS.map(find);
        let bytes = read.zip(written).filter(|_| kind == Kind::Ost).map(<[usize; 2]>::from);
        (bytes.is_some() || cpu.is_some()).then_some((kind, [find(TIME)?, name], bytes, cpu))
    };
    let lack = "it needs the columns timestamp, ost, read_bytes and write_bytes; or timestamp, \
        pct_cpu, and oss or mds";
    let sheet = Sheet::open(path, |keys| layout(keys).map(drop).ok_or(lack.into()))?;
    let (kind, words, bytes, cpu) = layout(sheet.keys()).context(lack)?;
    let numbers: Vec<usize> = bytes.into_iter().flatten().chain(cpu).collect();
    let columns = sheet.read(&numbers, &words, decimal)?;
    let (counters, loads) = columns.numbers.split_at(if bytes.is_some() { 2 } else { 0 });

    // A spreadsheet saves a number of twelve digits or more with only six of them.
    let large = || counters.iter().flatten().filter(|it| **it >= 1e11);
    let is_rounded = large().count() >= 4 && large().all(|it| it % 1e6 == 0.0);
    ensure!(!is_rounded, "its counters have been rounded, as by a spreadsheet; export it again");

    let (times, names) = (&columns.words[0], &columns.words[1]);
    let mut seconds = vec![None; times.distinct.len()];
    for (row, line) in columns.lines.iter().enumerate() {
        let mut add = || {
            let id = times.ids[row] as usize;
            let time = seconds[id].map_or_else(|| zone.seconds(&times.distinct[id]), Ok)?;
            seconds[id] = Some(time);
            let cell =
                |column: Option<&Vec<f64>>| column.map(|it| it[row]).filter(|it| !it.is_nan());
            let bytes = cell(counters.first()).zip(cell(counters.last())).map(<[f64; 2]>::from);
            let is_count = |it: &f64| *it >= 0.0 && it.fract() == 0.0;
            ensure!(bytes.iter().flatten().all(is_count), "a count of bytes is not a whole number");
            let bytes = bytes.map(|both| both.map(|it| it as u64));
            let name = &names.distinct[names.ids[row] as usize];
            samples.add(kind, name, time, Sample { bytes, cpu: cell(loads.first()) })
        };
        add().with_context(|| format!("line {line}"))?;
    }
    Ok(())
}
