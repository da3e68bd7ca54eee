//! Where a process writes: straight into the run, or to a node-local stage.

use std::fs::{self, File};
use std::io;
use std::io::ErrorKind::{AlreadyExists, QuotaExceeded, StorageFull};
use std::path::{Path, PathBuf};

use laggard_config::job;
use laggard_dump::shared::{Member, RESERVE_END, group_of};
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
    /// The same, for its place among those that share their files.
    member: Option<Member>,
    /// The file in which it sets space aside, perhaps with the rest of its group.
    reserve: Option<PathBuf>,
}

impl Home {
    /// Also returns a warning, if a stage was asked for and cannot be had.
    pub fn claim(
        config: &'static Config,
        &Beginning { is_first, pid, start_unix_ns, .. }: &Beginning,
        host: &str,
    ) -> io::Result<(Self, Option<String>)> {
        let label = if job::has_peers() {
            job::host_group(host, laggard_sensors::clock_id().as_deref())
        } else {
            job::host_label(host)
        };
        let short = format!("{label}-{pid}");
        // Unique without asking the file system.
        let name = format!("{short}-{}", start_unix_ns / 1000 % 1_000_000_000);
        let (directory, common) = (NOWHERE.into(), NOWHERE.into());
        let mut home = Self {
            config,
            is_first,
            directory,
            name,
            common,
            stage: None,
            account: None,
            member: None,
            reserve: None,
        };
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
        let entered = home.enter_run().and_then(|run| match group_of(&short) {
            Some(_) => Ok((home.name.clone(), run)),
            None => Ok((claim_name(&run, &short)?, run)),
        });
        match entered {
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
        self.member = Member::join(&run, &self.name)?;
        Ok(run)
    }

    /// Makes sure that there is a directory, and sets space aside in case others fill the disk.
    pub fn settle(&mut self, writer: &mut ProcessWriter) -> io::Result<()> {
        if self.directory == Path::new(NOWHERE) {
            self.directory = self.enter_run()?;
            self.common = self.directory.clone();
        }
        writer.account = self.account.take().or(writer.account.take());
        writer.member = self.member.take().or(writer.member.take());
        // A stage's room is used again, so only the run's bounds the calls.
        if self.stage.is_none() {
            writer.room_for_calls = writer.account.as_ref().and_then(Account::sure_for_calls);
        }
        fs::create_dir_all(self.directory.join(PROCESSES.name))?;
        fs::create_dir_all(self.meeting_place())?;
        if self.reserve.is_none() {
            let name = writer
                .member
                .as_ref()
                .map_or(self.name.clone(), |it| it.group().to_owned() + RESERVE_END);
            let path = name_file(&self.directory, &name);
            // Two that do this at the same moment set aside only one's part.
            let file = File::options().write(true).create(true).truncate(false).open(&path)?;
            let _ = rustix::fs::fallocate(
                &file,
                FallocateFlags::empty(),
                file.metadata()?.len(),
                RESERVE_BYTES,
            );
            self.reserve = Some(path);
        }
        Ok(())
    }

    /// Gives that space back.
    pub fn release_reserve(&self, writer: &mut ProcessWriter) {
        if let Some(Ok(file)) =
            self.reserve.as_ref().map(|path| File::options().write(true).open(path))
        {
            let _ =
                file.metadata().and_then(|it| file.set_len(it.len().saturating_sub(RESERVE_BYTES)));
        }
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
    pub fn close(self, writer: &mut ProcessWriter) -> Result<PathBuf, String> {
        let account = writer.account.take();
        if let Some(stage) = self.stage {
            return stage.close(account);
        }
        account.into_iter().for_each(Account::close);
        match writer.member.take().map(|member| member.leave_and_close(&self.config.job)) {
            Some(Ok(true)) => self.reserve.into_iter().for_each(|path| drop(fs::remove_file(path))),
            Some(Err(error)) => {
                let run = laggard_config::quote(self.directory.as_os_str());
                return Err(format!(
                    "cannot close a host's files: {error}. For other Arrow readers, run `laggard repair {run}`"
                ));
            }
            _ => {}
        }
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
