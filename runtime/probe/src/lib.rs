//! The part of Laggard that runs on the application's threads.
//!
//! Each thread keeps a stack of its open regions and, when one ends, puts the whole span into its
//! own ring. A record therefore stands alone: losing one never changes the meaning of another.
//! Recording locks or allocates only on first sight of a thread, name or context.
//!
//! Adapters call [`with_thread`]. The collector takes each thread's [`Reader`] from [`registry`].
//!
//! ```
//! use laggard_probe::{Clock, Joins, Options, registry, with_thread};
//! use laggard_record::Record;
//!
//! let on_new_thread = || {};
//! let (counter, wait_when_full, joins_samples) = (false, false, false);
//! laggard_probe::enable(Options { counter, wait_when_full, budget: None, joins_samples, on_new_thread });
//! with_thread(|thread| {
//!     thread.begin(b"solve");
//!     thread.end(b"solve");
//! });
//!
//! let mut records: Vec<Record> = Vec::new();
//! let mut reader = registry::take_readers().remove(0);
//! reader.drain(&Clock::start(), &mut Joins::default(), &mut records);
//! assert!(matches!(records[..], [Record::Span(_)]));
//! ```

pub mod arrivals;
mod call_runs;
mod callers;
mod clock;
mod coarse_clock;
mod contexts;
mod cpu;
mod current;
mod decoder;
mod failure;
mod frames;
mod guards;
mod handlers;
mod heap;
mod joins;
mod literals;
mod lock;
mod modules;
mod name_cache;
mod names;
mod plain;
mod reader;
pub mod registry;
mod ring;
mod slot;
mod thinning;
mod thread;
mod unwind;
mod wakeup;
mod warnings;
mod wire;

pub use callers::Callback;
pub use clock::{Clock, counter_is_usable, monotonic_ns, ticks};
pub use cpu::current_cpu;
pub use current::{
    Aside, ENABLED, Options, adopt_process, detached_recorder, disable, enable, enable_again,
    ignore_this_thread, is_enabled, release_held, reset_in_child, with_thread, with_thread_to_open,
};
pub use failure::{contain, failure, note_panic};
pub use guards::{KeepErrno, NoCancellation, Undisturbed};
pub use handlers::{is_surely_in_handler, may_be_in_handler};
pub use heap::PrivateHeap;
pub use joins::Joins;
pub use laggard_arch::{prefetch, prefetch_to_write};
pub use literals::{begin_literal, c_bytes, end_literal};
pub use lock::{Lock, Locked};
pub use modules::code_range;
pub use names::as_text;
pub use plain::Zipper;
pub use reader::{Reader, Sink};
pub use thinning::{beat::keep_beat, set_collector_cost};
pub use thread::{Fork, Move, Observer, Switch, Task, ThreadRecorder, Value, observe_threads};
pub use thread::{LaunchSite, Launcher, Name, Range, Started, name_for_file, warn_of_doacross};
pub use unwind::{StackFrame, walk_stack};
pub use wakeup::{sleep_until_woken, start_collector_later, wake_collector};
pub use wire::FileAccess;

/// An array that is never on the stack: an application's thread may have very little.
fn boxed_array<T: Clone, const N: usize>(value: T) -> Box<[T; N]> {
    vec![value; N].try_into().unwrap_or_else(|_| unreachable!("the length is N"))
}
