//! A process's part in its job: what it hands to its children, and what it says at the end.

use std::path::{Path, PathBuf};

use laggard_config::launcher::{LAUNCH, Program};
use laggard_config::settings::Settings;
use laggard_config::{environ, forward, job};

use crate::host::say::say;
use crate::host::{helper, system};

/// The PID of the process that speaks for the job, which it still does after an `exec`.
const FIRST: &str = "_LAGGARD_FIRST";

pub(crate) struct Membership {
    pub job: String,
    /// The run directory that is wanted. Absolute, since the application may change directory.
    pub directory: PathBuf,
    /// Whether this process speaks for the job, so that each message appears once.
    pub is_first: bool,
    launcher: Option<Program>,
}

impl Membership {
    /// Joins the job that started this process or else begins one, and passes it on to children.
    pub fn join(settings: &Settings) -> Self {
        let pid = std::process::id().to_string();
        let was_first = || std::env::var(FIRST).is_ok_and(|first| first == pid);
        let is_first = job::rank() == 0 && (settings.job.is_none() || was_first());
        let job = settings.job.clone().unwrap_or_else(job::identity);
        let program = || PathBuf::from(system::arguments().into_iter().next().unwrap_or_default());
        let directory =
            settings.output.clone().unwrap_or_else(|| job::default_directory(&program(), &job));
        let directory = std::path::absolute(&directory).unwrap_or(directory);
        if settings.job.is_none() || settings.output.as_ref() != Some(&directory) {
            environ::set(&[("LAGGARD_JOB", job.as_ref()), ("LAGGARD_OUTPUT", directory.as_ref())]);
        }
        if is_first {
            environ::set(&[(FIRST, pid.as_ref())]);
        }
        laggard_config::kernels::give_way();
        let launcher = Program::this();
        if let Some(program) = launcher.filter(|&program| program != Program::Daemon) {
            // This process outlives every rank, so it can resolve all their sites.
            environ::set(&[("LAGGARD_RESOLVE", "0".as_ref())]);
            if program == Program::Hydra {
                environ::set(&[(LAUNCH, job::new_id().as_ref())]);
            }
            forward::pack(program);
        }
        Self { job, directory, is_first, launcher }
    }

    pub fn is_launcher(&self) -> bool {
        self.launcher.is_some()
    }

    /// What a launcher does as it exits, after its ranks.
    pub fn see_off(&self, settings: &Settings) {
        let is_front = self.launcher != Some(Program::Daemon);
        let claimed = is_front.then(|| job::claimed(&self.directory, &self.job));
        let Some(directory) = claimed.flatten() else { return };
        if settings.resolve {
            helper::resolve(&directory, false);
        }
        if self.is_first && !settings.quiet {
            announce(&directory);
        }
    }
}

/// The one line that a job prints when it has been recorded.
pub(crate) fn announce(directory: &Path) {
    let here = std::env::current_dir().unwrap_or_default();
    let relative = directory.strip_prefix(here).ok().filter(|path| *path != Path::new(""));
    let shown = laggard_config::quote(relative.unwrap_or(directory).as_os_str());
    say(&format!("recorded; see the findings with `laggard report {shown}`"));
}
