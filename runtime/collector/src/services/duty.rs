//! Something that only one of a host's processes does, claimed by creating a hidden file.
//!
//! The file names the thread that holds it, so that another can take over after a kill or an `exec`.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;

/// A namespace, a process and a thread.
type Holder = [u64; 3];

pub(crate) struct Duty {
    path: PathBuf,
    own: Holder,
    holder: Option<Holder>,
}

impl Duty {
    /// Call on the thread that would hold it.
    pub fn new(path: PathBuf) -> Self {
        // SAFETY: the call has no arguments, and cannot fail.
        let thread = unsafe { libc::syscall(libc::SYS_gettid) } as u64;
        let own =
            [laggard_sensors::pid_namespace().unwrap_or(0), std::process::id().into(), thread];
        Self { path, own, holder: None }
    }

    /// Whether this process now holds it.
    pub fn claim(&mut self) -> bool {
        let name = self.own.map(|it| it.to_string()).join(" ") + "\n";
        if let Ok(mut file) = File::create_new(&self.path) {
            let _ = file.write_all(name.as_bytes());
            return true;
        } else if !self.is_in_doubt() {
            return false;
        }
        self.holder = self.read();
        let Some([_, process, thread]) = self.holder.filter(|it| self.has_ended(it)) else {
            return false;
        };
        // Only one of those that notice can create this.
        let duty = self.path.file_name().unwrap_or_default().to_string_lossy();
        let successor = self.path.with_file_name(format!(".after-{process}-{thread}{duty}"));
        File::create_new(successor).is_ok() && fs::write(&self.path, name).is_ok()
    }

    pub fn resign(&self) {
        let _ = fs::remove_file(&self.path);
    }

    /// Whether the holder is unknown or has ended. This asks no file server.
    pub fn is_in_doubt(&self) -> bool {
        self.holder.is_none_or(|it| self.has_ended(&it))
    }

    fn read(&self) -> Option<Holder> {
        let text = fs::read_to_string(&self.path).ok()?;
        let numbers = text.strip_suffix('\n')?.split(' ').map(|word| word.parse().ok());
        numbers.collect::<Option<Vec<u64>>>()?.try_into().ok()
    }

    fn has_ended(&self, &[namespace, process, thread]: &Holder) -> bool {
        // SAFETY: the call takes no pointers, and signal 0 is not sent.
        let is_absent = || unsafe { libc::syscall(libc::SYS_tgkill, process, thread, 0) } != 0;
        namespace != 0
            && namespace == self.own[0]
            && is_absent()
            && io::Error::last_os_error().raw_os_error() == Some(libc::ESRCH)
    }
}
