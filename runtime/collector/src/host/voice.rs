//! Saying each thing once for a job, however many of its processes find it.
//!
//! Whoever creates a hidden file for the message prints it. The job's first process prints at once
//! in any case, and the others give it a head start.

use std::fs::File;
use std::hash::BuildHasher;
use std::io::ErrorKind;
use std::path::PathBuf;

use laggard_config::job::file_safe;

use crate::host::say::say_through_keeper;
use crate::host::session::Config;

pub(crate) struct Voice {
    config: &'static Config,
    is_first: bool,
    /// Where the job's processes meet. Without it, or if it is full, each host speaks once.
    pub meeting_place: Option<PathBuf>,
    held: Vec<String>,
}

impl Voice {
    pub fn new(config: &'static Config, is_first: bool) -> Self {
        Self { config, is_first, meeting_place: None, held: Vec::new() }
    }

    /// Says something that is also stored in the run, unless told to be quiet.
    pub fn remark(&mut self, text: &str) {
        if !self.config.settings.quiet {
            self.complain(text);
        }
    }

    /// Says something that may be known nowhere else.
    pub fn complain(&mut self, text: &str) {
        if self.is_first {
            say_through_keeper(text.into());
            self.claim(text);
        } else {
            self.held.push(text.into());
        }
    }

    /// Ends the head start. Call it at each flush, and last of all.
    pub fn catch_up(&mut self) {
        let held = std::mem::take(&mut self.held);
        held.into_iter().filter(|text| self.claim(text)).for_each(say_through_keeper);
    }

    /// Messages that differ only in their numbers are the same.
    fn claim(&self, text: &str) -> bool {
        let topic = rustc_hash::FxBuildHasher.hash_one(text.replace(char::is_numeric, ""));
        let name = format!(".laggard-said-{}-x{topic:x}", file_safe(&self.config.job));
        let mut places = self.meeting_place.iter().chain([&self.config.temporary]);
        let outcome = places.find_map(|place| match File::create_new(place.join(&name)) {
            Ok(_) => Some(true),
            Err(error) => (error.kind() == ErrorKind::AlreadyExists).then_some(false),
        });
        outcome.unwrap_or(self.config.rank == 0)
    }
}
