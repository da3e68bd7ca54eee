//! From what a user asks to record, to the command that records it.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use laggard_config::job;
use laggard_config::settings::{Mode, Settings};
use tempfile::TempDir;

use crate::program::{self, Program};
use crate::{environment, gather, kernels, libraries, silence};

/// The options of `laggard run` that reach the program. Each overrides its variable.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// The program and its arguments. It must not be empty.
    pub command: Vec<OsString>,
    /// As in `LAGGARD`. Where that is off too, it is `auto`.
    pub mode: Option<String>,
    /// As in `LAGGARD_BUDGET`.
    pub budget: Option<String>,
    /// As in `LAGGARD_COUNTERS`.
    pub counters: Option<String>,
    /// As in `LAGGARD_STAGING`.
    pub staging: Option<PathBuf>,
    /// As in `LAGGARD_MODEL`.
    pub model: Option<PathBuf>,
    /// Samples call stacks.
    pub stacks: bool,
    /// Samples each thread's instruction and counters.
    pub samples: bool,
    /// Samples memory addresses.
    pub memory: bool,
    /// Records calls on files.
    pub io: bool,
    /// Tunes them.
    pub tune: bool,
    /// Has loops try their policies.
    pub explore: bool,
}

impl Request {
    /// The settings that the program will have. `LAGGARD` is on, whatever it was.
    pub fn settings(&self) -> Settings {
        let given = Settings::parse(std::env::vars_os().filter(|(name, _)| name == "LAGGARD"));
        let chosen = self.mode.as_deref().or(given.mode.map(Mode::name)).unwrap_or("auto");
        let mut variables: HashMap<OsString, OsString> = std::env::vars_os().collect();
        variables.insert("LAGGARD".into(), chosen.into());
        variables.extend(self.budget.iter().map(|share| ("LAGGARD_BUDGET".into(), share.into())));
        let mut settings = Settings::parse(variables);
        if self.mode.is_none() {
            let reword = |text: &String| text.replace("Nothing is recorded", "Using auto");
            settings.warnings.extend(given.warnings.iter().map(reword));
        }
        settings
    }
}

/// A request whose program and libraries have been found.
pub struct Plan<'a> {
    /// The program's file.
    pub path: PathBuf,
    /// The identity that all of the job's processes share.
    pub job: String,
    /// Those that the program will have. Their warnings grow to hold all of the plan's.
    pub settings: Settings,
    request: &'a Request,
    library: PathBuf,
    programs: Vec<Program>,
}

impl<'a> Plan<'a> {
    /// Fails if the program or `liblaggard.so` is missing.
    pub fn of(request: &'a Request) -> Result<Self> {
        let (path, library) = (program::find(&request.command[0])?, libraries::liblaggard()?);
        let (programs, settings) =
            (Program::all_in(&path, &request.command[1..]), request.settings());
        let job = settings.job.clone().unwrap_or_else(job::identity);
        Ok(Self { path, job, settings, request, library, programs })
    }

    /// The run directory, if none is named. It is called after the parallel program behind any launcher or wrapper.
    pub fn default_directory(&self) -> PathBuf {
        let is_parallel = |it: &&Program| it.library("libmpi").or(it.openmp_runtime()).is_some();
        let behind = self.programs.iter().find(is_parallel).map(|it| &it.path);
        let is_other = |path: &&PathBuf| self.path.canonicalize().is_ok_and(|own| own != **path);
        job::default_directory(behind.filter(is_other).unwrap_or(&self.path), &self.job)
    }

    /// The command that records in `directory`, and any temporary files that must last while it runs.
    pub fn command(&mut self, directory: &Path) -> Result<(Command, Option<TempDir>)> {
        let (words, directory) = (&self.request.command, std::path::absolute(directory)?);
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).env("LAGGARD_OUTPUT", &directory);
        self.set_variables(&mut command)?;

        let extras = self.extra_libraries();
        let kernels = kernels::Plan::make(&self.programs, words);
        kernels.apply(&mut command, &self.library);
        self.settings.warnings.extend(kernels.warnings);

        let shared = Some(&*directory).filter(|_| !gather::has_peers());
        let files = environment::load_libraries(&mut command, &self.library, shared, extras)?;
        Ok((command, files))
    }

    /// The likeliest reason why the command left nothing in `directory`, and what to do.
    pub fn explain_silence(&self, directory: &Path, failure: Option<String>) -> String {
        silence::explain(self.request, &self.programs, &self.path, directory, failure)
    }

    fn set_variables(&self, command: &mut Command) -> Result<()> {
        let Self { request, settings, job, .. } = self;
        command.env("LAGGARD", settings.mode.unwrap_or(Mode::Auto).name()).env("LAGGARD_JOB", job);
        command.env("LAGGARD_QUIET", "1").env("LAGGARD_RESOLVE", "0");
        command.env(laggard_config::launcher::RUNNER, std::process::id().to_string());
        command.envs(request.budget.iter().map(|share| ("LAGGARD_BUDGET", share)));
        command.envs(request.counters.iter().map(|list| ("LAGGARD_COUNTERS", list)));
        command.envs(request.staging.iter().map(|root| ("LAGGARD_STAGING", root)));
        command.envs(request.stacks.then_some(("LAGGARD_STACKS", "1")));
        command.envs(request.samples.then_some(("LAGGARD_SAMPLES", "1")));
        command.envs(request.explore.then_some(("LAGGARD_EXPLORE", "1")));
        command.envs((request.memory && !settings.memory).then_some(("LAGGARD_MEMORY", "1")));
        if let Some(model) = &request.model {
            command.env("LAGGARD_MODEL", std::path::absolute(model)?).env_remove("LAGGARD_EXPLORE");
        }
        Ok(())
    }

    /// Those that only some options preload. One that is missing gets a warning.
    fn extra_libraries(&mut self) -> Vec<PathBuf> {
        // In front of AddressSanitizer, ours would be the only frame in its allocations' stacks.
        let with_heap = (self.request.memory || self.settings.memory)
            && self.programs.iter().all(|program| program.library("libasan").is_none());
        let names = [
            self.request.tune.then_some("liblaggard_tune.so"),
            self.request.io.then_some("liblaggard_io.so"),
            with_heap.then_some("liblaggard_heap.so"),
        ];
        let paths = names.into_iter().flatten().map(|name| self.library.with_file_name(name));
        let (found, missing): (Vec<_>, Vec<_>) = paths.partition(|path| path.is_file());
        let lack = |path: &PathBuf| {
            format!("{} is missing; install it with `make install`", path.display())
        };
        self.settings.warnings.extend(missing.iter().map(lack));
        found
    }
}
