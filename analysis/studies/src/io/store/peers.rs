//! A store's jobs as points, among which another can be shown.

use std::path::Path;

use anyhow::Result;
use laggard_io::Job;
use laggard_io::diagnosis::Diagnosis;
use laggard_io::factors::Files;
use serde_json::Value;

use super::part::{Row, Table};
use super::tables::JOBS;
use super::{Store, rows};

/// The columns that come before the wanted ones.
const IDENTITY: [&str; 4] = ["key", "program", "job_id", "bandwidth"];

/// A job, with some of its numbers.
pub struct Peer {
    /// The same for every copy of its log.
    pub key: String,
    /// The name of its executable.
    pub program: String,
    /// The scheduler's.
    pub job_id: Option<u64>,
    /// One for each column that was asked for.
    pub values: Vec<Option<f64>>,
}

impl Peer {
    /// A job as it would be stored. `columns` are of the table `jobs`.
    pub fn of(job: &Job, diagnosis: &Diagnosis, columns: &[&str]) -> Self {
        let whole = rows::job(job, &Files::of(job), diagnosis, Path::new(""));
        Self::of_row(IDENTITY.iter().chain(columns).map(|it| whole[JOBS.at(it)].clone()).collect())
    }

    fn of_row(row: Row) -> Self {
        let [key, program] = [0, 1].map(|at| row[at].as_str().unwrap_or_default().to_owned());
        let values = row[IDENTITY.len()..].iter().map(Value::as_f64).collect();
        Self { key, program, job_id: row[2].as_u64(), values }
    }
}

impl Store {
    /// At most `most` of the jobs that have a bandwidth, evenly spaced; and how many have one.
    pub fn sample(&self, columns: &[&str], most: usize) -> Result<(Vec<Peer>, usize)> {
        let names = [&IDENTITY[..], columns].concat();
        let (mut peers, mut seen, mut every) = (Vec::new(), 0, 1);
        for part in self.parts(&JOBS)? {
            Table::read(&part, &names, |row| {
                if row[3].is_null() {
                    return;
                }
                peers.extend((seen % every == 0).then(|| Peer::of_row(row)));
                seen += 1;
                if peers.len() > most {
                    peers = std::mem::take(&mut peers).into_iter().step_by(2).collect();
                    every *= 2;
                }
            })?;
        }
        Ok((peers, seen))
    }
}
