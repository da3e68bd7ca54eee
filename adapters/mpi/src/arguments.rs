//! A call's arguments, by the letters of `functions.txt`.

use std::ffi::CStr;
use std::marker::PhantomData;

use crate::abi::{Handle, StatusRoom};
use crate::constants::Abi;
use crate::entries::{Function, Known};
use crate::frame::{Frame, Slot};
use crate::handles::Array;
use crate::room::Room;

pub struct Signature {
    /// Each letter's argument, by its low six bits.
    positions: [Slot; 64],
    pub len: usize,
    has_large_counts: bool,
}

impl Signature {
    pub const fn new(name: &str, letters: &str) -> Self {
        let (mut positions, mut at) = ([Slot::ABSENT; 64], 0);
        while at < letters.len() {
            if letters.as_bytes()[at] != b'.' {
                positions[letters.as_bytes()[at] as usize % 64] = Slot::of_argument(at);
            }
            at += 1;
        }
        Self {
            positions,
            len: letters.len(),
            has_large_counts: matches!(name.as_bytes(), [.., b'_', b'c']),
        }
    }
}

/// What MPI has said about a completed operation.
#[derive(Clone, Copy)]
pub struct Status {
    pub address: usize,
    pub source: i32,
    pub tag: i32,
    pub error: i32,
}

impl Status {
    /// # Safety
    /// There is a status of this ABI at the address.
    #[inline(always)]
    pub unsafe fn at(address: usize, abi: &Abi) -> Self {
        // SAFETY: the caller's promise. A field that MPI left alone is read, as an integer, and unused.
        let field = |offset| unsafe { ((address + offset) as *const i32).read_volatile() };
        Self {
            address,
            source: field(abi.source_at),
            tag: field(abi.tag_at),
            error: field(abi.error_at),
        }
    }
}

/// Each method gives `None` if the function has no such argument, or its pointer is null. Those
/// that read what MPI stores must be called only after it has.
pub struct Arguments<'a, K> {
    frame: Frame,
    function: &'static Function,
    known: PhantomData<K>,
    abi: &'static Abi,
    /// Room for the statuses that the program ignores.
    statuses: &'a mut Room,
}

impl<'a, K: Known> Arguments<'a, K> {
    /// # Safety
    /// `frame` has the arguments of a call to this function, whose pointers are null or as the
    /// MPI standard requires.
    #[inline(always)]
    pub unsafe fn new(
        frame: Frame,
        function: &'static Function,
        abi: &'static Abi,
        statuses: &'a mut Room,
    ) -> Self {
        Self { frame, function, known: PhantomData, abi, statuses }
    }

    #[inline(always)]
    pub fn function(&self) -> &'static Function {
        K::function(self.function)
    }

    #[inline(always)]
    fn word(&self, letter: u8) -> Option<usize> {
        self.frame.get(self.function().signature.positions[usize::from(letter) % 64])
    }

    #[inline(always)]
    fn pointer(&self, letter: u8) -> Option<usize> {
        self.word(letter).filter(|&address| address != 0)
    }

    #[inline(always)]
    pub fn has(&self, letter: u8) -> bool {
        !self.function().signature.positions[usize::from(letter) % 64].is_absent()
    }

    #[inline(always)]
    pub fn int(&self, letter: u8) -> Option<i32> {
        self.word(letter).map(|word| word as i32)
    }

    #[inline(always)]
    pub fn count(&self) -> Option<i64> {
        self.word(b'n').map(|word| {
            if self.function().signature.has_large_counts {
                word as i64
            } else {
                (word as i32).into()
            }
        })
    }

    #[inline(always)]
    pub fn handle(&self, letter: u8) -> Option<Handle> {
        self.word(letter)
            .map(|word| if self.abi.handle_size == 4 { word as u32 as Handle } else { word })
    }

    /// An element of an array of handles, or with 0 the one that a pointer points to.
    #[inline(always)]
    pub fn handle_at(&self, letter: u8, index: usize) -> Option<Handle> {
        let array = self.pointer(letter)?;
        // SAFETY: the promise made to `new`; callers take the index from the call's own count.
        Some(unsafe {
            match self.abi.handle_size {
                4 => (array as *const u32).add(index).read_unaligned() as Handle,
                _ => (array as *const Handle).add(index).read_unaligned(),
            }
        })
    }

    /// The call's request, or its array of them.
    #[inline(always)]
    pub fn requests(&self) -> Array {
        let len = self.int(b'N').map_or(1, |len| len.max(0) as usize);
        // SAFETY: the promise made to `new`.
        let array = |address| unsafe { Array::new(address, len, self.abi.handle_size) };
        self.pointer(b'r').map_or(Array::EMPTY, array)
    }

    /// Whether it completes one request of an array.
    #[inline(always)]
    pub fn picks_one(&self) -> bool {
        self.has(b'i') && !self.has(b'k')
    }

    /// Makes MPI fill as many statuses as the call may give.
    #[inline(always)]
    pub fn keep_all_statuses(&mut self) {
        let has_many = self.has(b'N') && !self.picks_one();
        self.keep_statuses(if has_many { self.requests().len } else { 1 });
    }

    /// A file's handle, which is a pointer under every ABI.
    #[inline(always)]
    pub fn file(&self) -> Option<Handle> {
        self.word(b'h')
    }

    /// The same, through a pointer.
    pub fn file_at(&self, letter: u8) -> Option<Handle> {
        // SAFETY: the promise made to `new`.
        self.pointer(letter).map(|file| unsafe { (file as *const Handle).read_unaligned() })
    }

    #[inline(always)]
    pub fn int_at(&self, letter: u8, index: usize) -> Option<i32> {
        // SAFETY: as above.
        self.pointer(letter)
            .map(|array| unsafe { (array as *const i32).add(index).read_unaligned() })
    }

    /// An `MPI_Offset`, unless it is negative.
    pub fn offset(&self) -> Option<u64> {
        (self.word(b'O')? as i64).try_into().ok()
    }

    pub fn text(&self, letter: u8) -> Option<&[u8]> {
        // SAFETY: the promise made to `new`.
        self.pointer(letter).map(|text| unsafe { CStr::from_ptr(text as *const _) }.to_bytes())
    }

    /// Gives the call other hints.
    pub fn replace_info(&mut self, info: Handle) {
        if self.has(b'I') {
            // SAFETY: the call has this argument.
            unsafe {
                self.frame.set(self.function().signature.positions[usize::from(b'I') % 64], info)
            };
        }
    }

    /// Makes MPI fill this many statuses, even if the program ignores them.
    #[inline(always)]
    pub fn keep_statuses(&mut self, count: usize) {
        if self.word(b's') == Some(self.abi.status_ignore) && count > 0 {
            let room = self.statuses.reserve_initialised(count * size_of::<StatusRoom>());
            let slot = self.function().signature.positions[usize::from(b's') % 64];
            // SAFETY: the call has this argument, and the statuses are borrowed for as long as it lasts.
            unsafe { self.frame.set(slot, room as usize) };
        }
    }

    #[inline(always)]
    pub fn status(&self, index: usize) -> Option<Status> {
        let array = self.pointer(b's').filter(|&array| array != self.abi.status_ignore)?;
        // SAFETY: as for `handle_at`.
        Some(unsafe { Status::at(array + index * self.abi.status_size, self.abi) })
    }
}
