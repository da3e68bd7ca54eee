//! Which request `MPI_Waitany` or `MPI_Testany` has completed, without a copy of the array each time.
//!
//! MPI overwrites the handle, and the program may have moved any handle since the last call, so its
//! address proves nothing. But while a program drains an array that holds all its requests, the one
//! that has completed is the one that is no longer there. So the array is copied once, and each call
//! saves only the few handles after the last that completed. If another completes, the array is
//! compared with that copy. In every other case each call copies the array.

use std::ops::Range;

use laggard_record::Operation;

use crate::abi::{Handle, Mpi};
use crate::handles::Array;
use crate::lock::{self, Lock};
use crate::requests::{self, Table, Version};
use crate::shifted;

/// A shorter array is copied in the time that any of this takes.
pub const LONG: usize = 256;
const LIKELY: usize = 16;

#[derive(PartialEq)]
enum State {
    /// The last call was the first on this array since other requests came or went.
    New,
    /// The copy holds the handle of every request that there is.
    Copied,
    /// There are requests elsewhere, or the program moves handles.
    Unsuitable,
}

/// The last long array.
struct Drained {
    array: Array,
    /// Of the table, after the last call on it.
    version: Version,
    state: State,
    copy: Vec<u8>,
    /// The index after the last that completed.
    next: usize,
}

static DRAINED: Lock<Drained> = Lock::new(Drained {
    array: Array::EMPTY,
    version: (0, 0),
    state: State::New,
    copy: Vec::new(),
    next: 0,
});

fn handles(bytes: &[u8], handle_size: usize) -> impl Iterator<Item = Handle> {
    let word = |bytes: &[u8]| bytes.iter().rfold(0, |word, &byte| word << 8 | Handle::from(byte));
    bytes.chunks_exact(handle_size).map(word)
}

/// The handles that are worth saving, unless all must be.
#[inline(never)]
pub fn before(mpi: &Mpi, array: Array) -> Option<Range<usize>> {
    let version @ (_, requests) = requests::table().version();
    let mut drained = DRAINED.lock();
    if !lock::is_owner() || (drained.array, drained.version) != (array, version) {
        (drained.array, drained.version, drained.state) = (array, version, State::New);
    } else if drained.state == State::New {
        let is_null = |at| array.get(at) == Some(mpi.null_request);
        let holds_all = (0..array.len).filter(|&at| !is_null(at)).count() == requests;
        drained.state = if holds_all { State::Copied } else { State::Unsuitable };
        array.bytes().clone_into(&mut drained.copy);
    }
    (drained.state == State::Copied).then(|| drained.next..drained.next + LIKELY)
}

/// The handle that was at `index`, which has completed. `saved` is that, if it was saved.
#[inline(never)]
pub fn completed(
    mpi: &Mpi,
    table: &mut Table,
    array: Array,
    index: usize,
    saved: Option<Handle>,
) -> Option<Handle> {
    let (now, mut drained) = (array.get(index)?, DRAINED.lock());
    drained.next = (index + 1) % array.len;
    if drained.state != State::Copied || drained.array != array {
        return saved;
    }
    // A persistent request keeps its handle.
    if now != mpi.null_request {
        return Some(now);
    }
    let size = array.handle_size;
    let place = index * size..(index + 1) * size;
    let copied = handles(&drained.copy[place.clone()], size).next()?;
    drained.copy[place.clone()].copy_from_slice(&array.bytes()[place]);
    if saved.map_or_else(|| drained.copy == array.bytes(), |saved| saved == copied) {
        return Some(copied);
    }
    drained.state = State::Unsuitable;
    saved.or_else(|| {
        let before = handles(&drained.copy, size).chain([copied]).filter(|&it| it != now);
        only_one_gone(table, before.collect(), handles(array.bytes(), size).collect())
    })
}

/// Call once the completed request has left the table.
#[inline(never)]
pub fn after(table: &Table) {
    DRAINED.lock().version = table.version();
}

/// The handle that is in `before` and not in `after`. Several are, if the program has also taken
/// some out of the array; nobody can then tell which has completed.
#[cold]
fn only_one_gone(
    table: &mut Table,
    mut before: Vec<Handle>,
    mut after: Vec<Handle>,
) -> Option<Handle> {
    before.sort_unstable();
    after.sort_unstable();
    let mut after = after.into_iter().peekable();
    before.retain(|gone| {
        while after.next_if(|kept| kept < gone).is_some() {}
        after.next_if_eq(gone).is_none()
    });
    if let [only] = before[..] {
        return Some(only);
    }
    for handle in before {
        table.inspect(handle, requests::now(), &mut |request| {
            let receive = request.receive.as_ref().map(|it| it.transfer(Operation::Receive));
            receive.into_iter().for_each(shifted::add_unidentified);
        });
    }
    None
}
