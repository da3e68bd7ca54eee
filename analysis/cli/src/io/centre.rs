//! What the centre recorded beside the jobs: Slurm's accounts, and LMT's counters.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use laggard_io::Zone;
use laggard_io::lmt::{self, Kind, Monitor, Sample, Samples, Totals};
use laggard_io::slurm::{self, Match, Options, Row};
use rustc_hash::FxHashMap;

use crate::progress::Progress;
use crate::sheet::{Decimal, Sheet};
use crate::terminal::{plural, say};

#[derive(clap::Args)]
#[group(id = "centre")]
pub struct Arguments {
    /// The output of Slurm's sacct. It may be repeated
    #[arg(long, value_name = "FILE")]
    sacct: Vec<PathBuf>,
    /// The columns of sacct's output, if it has no header
    #[arg(long, value_name = "A,B")]
    sacct_format: Option<String>,
    /// LMT's database as SQLite, or one of its tables as CSV. It may be repeated
    #[arg(long, value_name = "FILE")]
    lmt: Vec<PathBuf>,
    /// The zone of the times in those files, such as Europe/Berlin or -07:00 [default: this machine's]
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true)]
    time_zone: Option<Zone>,
    /// The decimal mark in LMT's CSV files, where they leave it in doubt
    #[arg(long, value_name = "MARK")]
    decimal: Option<Decimal>,
}

pub struct Centre {
    /// By the id that the job saw.
    pub slurm: FxHashMap<u64, Vec<Row>>,
    pub lmt: Option<(Monitor, Totals)>,
}

impl Centre {
    pub fn read(arguments: &Arguments) -> Result<Self> {
        let _progress = Progress::start("reading Slurm's and LMT's files", None);
        let zone = arguments.time_zone.clone().unwrap_or_default();
        let options = Options { zone: zone.clone(), format: arguments.sacct_format.clone() };
        let (mut slurm, mut nameless) = (FxHashMap::<u64, Vec<Row>>::default(), 0);
        for path in &arguments.sacct {
            for row in slurm::read(path, &options)? {
                match row.raw_id {
                    Some(id) => slurm.entry(id).or_default().push(row),
                    None => nameless += 1,
                }
            }
        }
        if nameless > 0 {
            let rows = plural(nameless, "row");
            say(&format!("left out {rows} of sacct without a plain id; add the column JobIDRaw"));
        }

        let mut samples = Samples::default();
        for path in &arguments.lmt {
            let outcome = match lmt::is_database(path) {
                true => samples.read_database(path, &zone),
                false => read_sheet(path, &zone, arguments.decimal, &mut samples),
            };
            outcome.with_context(|| format!("cannot read {}", path.display()))?;
        }
        let lmt = (!arguments.lmt.is_empty()).then(|| {
            let ((steps, totals), mut monitor) = (samples.steps(&zone), Monitor::default());
            steps.iter().for_each(|step| monitor.add(step));
            (monitor, totals)
        });
        Ok(Self { slurm, lmt })
    }

    pub fn monitor(&self) -> Option<&Monitor> {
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
