//! The handles of a call's requests, as they were before MPI overwrote those that it completed.

use std::ops::Range;

use crate::abi::{Handle, Mpi};
use crate::arguments::Arguments;
use crate::entries::Known;
use crate::room::Room;
use crate::{long_arrays, requests};

/// The program's array of requests. It is valid while the call that gave it lasts.
#[derive(Clone, Copy, PartialEq)]
pub struct Array {
    address: usize,
    pub len: usize,
    pub handle_size: usize,
}

impl Array {
    pub const EMPTY: Self = Self { address: 0, len: 0, handle_size: 0 };

    /// # Safety
    /// `len` handles are at the address whenever the array is read.
    #[inline(always)]
    pub unsafe fn new(address: usize, len: usize, handle_size: usize) -> Self {
        Self { address, len, handle_size }
    }

    #[inline(always)]
    pub fn bytes(&self) -> &[u8] {
        match self.len {
            0 => &[],
            // SAFETY: the promise made to `new`.
            len => unsafe { std::slice::from_raw_parts(self.address as _, len * self.handle_size) },
        }
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> Option<Handle> {
        (index < self.len).then(|| {
            // SAFETY: the promise made to `new`.
            unsafe {
                match self.handle_size {
                    4 => (self.address as *const u32).add(index).read_unaligned() as Handle,
                    _ => (self.address as *const Handle).add(index).read_unaligned(),
                }
            }
        })
    }

    #[inline(always)]
    fn part(self, range: &Range<usize>) -> Self {
        let (start, end) = (range.start.min(self.len), range.end.min(self.len));
        Self { address: self.address + start * self.handle_size, len: end - start, ..self }
    }
}

/// It must stay where it is once it has saved any.
pub struct Handles {
    room: Room,
    /// In the room.
    saved: Array,
    /// The index of the first that is saved. Only [`long_arrays`] leaves any out.
    first: usize,
    /// The time of the table of requests.
    pub then: u64,
}

impl Handles {
    #[inline(always)]
    pub fn new() -> Self {
        Self { room: Room::new(), saved: Array::EMPTY, first: 0, then: 0 }
    }

    /// Call before MPI runs.
    #[inline(always)]
    pub fn save<K: Known>(&mut self, mpi: &Mpi, arguments: &Arguments<K>) {
        self.then = requests::now();
        let mut array = arguments.requests();
        if arguments.picks_one()
            && array.len >= long_arrays::LONG
            && let Some(likely) = long_arrays::before(mpi, array)
        {
            (self.first, array) = (likely.start, array.part(&likely));
        }
        let from = array.bytes();
        let to = self.room.reserve(from.len());
        // SAFETY: there is room for the bytes. A copy of a known length takes no call.
        unsafe {
            match from.len() {
                4 => to.copy_from_nonoverlapping(from.as_ptr(), 4),
                8 => to.cast::<u64>().write(from.as_ptr().cast::<u64>().read_unaligned()),
                len => to.copy_from_nonoverlapping(from.as_ptr(), len),
            }
        }
        self.saved = Array { address: to as usize, ..array };
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> Option<Handle> {
        self.saved.get(index.wrapping_sub(self.first))
    }
}
