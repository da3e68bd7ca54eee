//! Marks checkpoints in Laggard's report, if `liblaggard` is loaded.

use std::ffi::c_int;
use std::mem::ManuallyDrop;

use libloading::os::unix::Library;

type Begin = extern "C" fn(c_int);
type End = extern "C" fn(c_int, u64);

#[derive(Clone, Copy, Default)]
pub struct Marks {
    checkpoint: Option<(Begin, End)>,
    restart: Option<(Begin, End)>,
    durable: Option<Begin>,
}

impl Marks {
    pub fn find() -> Self {
        let program = ManuallyDrop::new(Library::this());
        // SAFETY: these are the types in `laggard.h`, and that library is never unloaded.
        unsafe {
            let begin = |name: &[u8]| program.get::<Begin>(name).ok().map(|it| *it);
            let end = |name: &[u8]| program.get::<End>(name).ok().map(|it| *it);
            Self {
                checkpoint: begin(b"laggard_checkpoint_begin").zip(end(b"laggard_checkpoint_end")),
                restart: begin(b"laggard_restart_begin").zip(end(b"laggard_restart_end")),
                durable: begin(b"laggard_checkpoint_durable"),
            }
        }
    }

    pub fn checkpoint<T>(self, level: c_int, bytes: u64, work: impl FnOnce() -> T) -> T {
        around(self.checkpoint, level, bytes, work)
    }

    pub fn restart<T>(self, level: c_int, bytes: u64, work: impl FnOnce() -> T) -> T {
        around(self.restart, level, bytes, work)
    }

    pub fn durable(self, level: c_int) {
        self.durable.inspect(|durable| durable(level));
    }
}

fn around<T>(marks: Option<(Begin, End)>, level: c_int, bytes: u64, work: impl FnOnce() -> T) -> T {
    marks.inspect(|(begin, _)| begin(level));
    let outcome = work();
    marks.inspect(|(_, end)| end(level, bytes));
    outcome
}
