//! The bytes that have passed through `read`, `write` and their like.

use crate::files::{field, text};

fn of(who: &str) -> Option<[u64; 2]> {
    let text = text(format!("/proc/{who}/io"))?;
    let bytes = |key| field(&text, key)?.parse().ok();
    Some([bytes("rchar")?, bytes("wchar")?])
}

/// Read and written by this process, and by the children that it has waited for.
pub fn process_traffic() -> Option<[u64; 2]> {
    of("self")
}

/// Read and written by this thread.
pub fn thread_traffic() -> Option<[u64; 2]> {
    of("thread-self")
}
