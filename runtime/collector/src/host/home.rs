//! Where a process writes: straight into the run, or to a node-local stage.

use std::fs::{self, File};
use std::io;
use std::io::ErrorKind::{AlreadyExists, QuotaExceeded, StorageFull};
use std::path::{Path, PathBuf};

use laggard_config::job;
use laggard_dump::tables::PROCESSES;
use laggard_dump::{Account, ProcessWriter};
use rustix::fs::FallocateFlags;

use crate::host::say::say_through_keeper;
use crate::host::session::{Beginning, Config};
use crate::host::staging::Stage;

/// Enough for the footers, the summaries of most programs, and the count of what was lost.
pub(crate) const RESERVE_BYTES: u64 = 128 << 10;

/// Where writes go until there is a directory. They all fail.
const NOWHERE: &str = "/dev/null/laggard";

pub(crate) struct Home {
    config: &'static Config,
    is_first: bool,
    /// Holds its tables.
    pub directory: PathBuf,
    /// The name of its files.
    pub name: String,
    /// A directory that it shares with the job's other processes on this host.
    pub common: PathBuf,
    stage: Option<Stage>,
    /// Its part of the job's share of that directory's disk, until its writer has that.
    account: Option<Account>,
}

impl Home {
    /// Also returns a warning, if a stage was asked for and cannot be had.
    pub fn claim(
        config: &'static Config,
        &Beginning { is_first, pid, start_unix_ns, .. }: &Beginning,
        host: &str,
    ) -> io::Result<(Self, Option<String>)> {
        let short = format!("{}-{pid}", job::host_label(host));
        // Unique without asking the file system.
        let name = format!("{short}-{}", start_unix_ns / 1000 % 1_000_000_000);
        let (directory, common) = (NOWHERE.into(), NOWHERE.into());
        let mut home =
            Self { config, is_first, directory, name, common, stage: None, account: None };
        let mut warning = None;
        if let Some(root) = &config.settings.staging {
            match Stage::start(config, is_first, root, &home.name) {
                Ok((stage, account)) => {
                    (home.directory, home.common) = (stage.directory.clone(), stage.common.clone());
                    (home.stage, home.account) = (Some(stage), account);
                    return Ok((home, None));
                }
                Err(error) => {
                    let root = root.display();
                    warning = Some(format!("cannot stage in {root}: {error}; writing directly"));
                }
            }
        }
        match home.enter_run().and_then(|run| Ok((claim_name(&run, &short)?, run))) {
            Ok((name, run)) => (home.name, home.directory, home.common) = (name, run.clone(), run),
            Err(error) if matches!(error.kind(), StorageFull | QuotaExceeded) => {}
            Err(error) => return Err(error),
        }
        Ok((home, warning))
    }

    /// Claims the run, and room in it.
    fn enter_run(&mut self) -> io::Result<PathBuf> {
        let (Config { job, settings, .. }, run) =
            (self.config, claim_run(self.config, self.is_first)?);
        if self.account.is_none() {
            self.account = Account::join(&run, job, settings.disk, RESERVE_BYTES)?;
        }
        Ok(run)
    }

    /// Makes sure that there is a directory, and sets space aside in case others fill the disk.
    pub fn settle(&mut self, writer: &mut ProcessWriter) -> io::Result<()> {
        if self.directory == Path::new(NOWHERE) {
            self.directory = self.enter_run()?;
            self.common = self.directory.clone();
        }
        writer.account = self.account.take().or(writer.account.take());
        // A stage's room is used again, so only the run's bounds the calls.
        if self.stage.is_none() {
            writer.room_for_calls = writer.account.as_ref().and_then(Account::sure_for_calls);
        }
        fs::create_dir_all(self.directory.join(PROCESSES.name))?;
        fs::create_dir_all(self.meeting_place())?;
        let reserve = File::create(name_file(&self.directory, &self.name))?;
        let _ = rustix::fs::fallocate(reserve, FallocateFlags::empty(), 0, RESERVE_BYTES);
        Ok(())
    }

    /// Gives that space back.
    pub fn release_reserve(&self, writer: &mut ProcessWriter) {
        let reserve = File::options().write(true).open(name_file(&self.directory, &self.name));
        let _ = reserve.and_then(|file| file.set_len(0));
        writer.account.iter_mut().for_each(|account| account.refund(RESERVE_BYTES));
    }

    /// For hidden files that all of the host's processes can see.
    pub fn meeting_place(&self) -> PathBuf {
        self.common.join(PROCESSES.name)
    }

    /// The directory to name in a message.
    pub fn shown(&self) -> &Path {
        if self.directory == Path::new(NOWHERE) { &self.config.directory } else { &self.directory }
    }

    /// Call when the files are at rest. A stage is copied if that is due, or `is_urgent`.
    pub fn offer_copy(&mut self, is_urgent: bool) {
        self.stage.iter_mut().for_each(|stage| stage.offer(is_urgent));
    }

    /// Tells the writer what a stage's copies mean for its space. With `is_last`, waits for one first.
    pub fn inform(&self, writer: &mut ProcessWriter, is_last: bool) {
        if let Some(stage) = &self.stage {
            if is_last {
                stage.await_copy();
            }
            stage.inform(writer);
        }
    }

    /// Returns the run's directory once all is in it, or else what to tell the user.
    pub fn close(self, account: Option<Account>) -> Result<PathBuf, String> {
        if let Some(stage) = self.stage {
            return stage.close(account);
        }
        account.into_iter().for_each(Account::close);
        Ok(self.directory)
    }
}

/// The job's run directory.
pub(crate) fn claim_run(config: &Config, is_first: bool) -> io::Result<PathBuf> {
    let directory = job::claim(&config.directory, &config.job)?;
    if directory != config.directory && is_first && !config.settings.quiet {
        let (wanted, used) = (config.directory.display(), directory.display());
        say_through_keeper(format!("{wanted} holds another job's run, so this one is in {used}"));
    }
    Ok(directory)
}

fn name_file(run: &Path, name: &str) -> PathBuf {
    run.join(PROCESSES.name).join(format!(".{name}"))
}

/// A name for this process's files that no other has. A PID can recur, after `exec` or in a
/// container, so the name is reserved by a hidden file.
fn claim_name(run: &Path, base: &str) -> io::Result<String> {
    fs::create_dir_all(run.join(PROCESSES.name))?;
    let mut name = base.to_owned();
    for number in 2.. {
        match File::create_new(name_file(run, &name)) {
            Err(error) if error.kind() == AlreadyExists => name = format!("{base}-{number}"),
            result => return result.map(|_| name),
        }
    }
    Ok(name)
}
