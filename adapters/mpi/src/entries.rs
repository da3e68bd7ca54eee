//! The exported names, all of which jump to the trampoline.

use std::ffi::CStr;
use std::ptr::null_mut;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicUsize};

use crate::abi::Mpi;
use crate::arguments::Signature;
use crate::dispatch::dispatch;
use crate::frame::Frame;
use crate::roles::Role;

/// An MPI function, under its C name.
pub struct Function {
    pub name: &'static str,
    /// The probe's id for the name.
    pub id: &'static AtomicU32,
    pub role: Role,
    pub signature: Signature,
    pub is_persistent: bool,
}

/// How an exported name reaches a function.
#[derive(Clone, Copy)]
pub enum Way {
    C(&'static Function),
    /// The `PMPI_` name, which is the program's call on behalf of Fortran, or of a tool ahead of us.
    Profiling(&'static Function),
    Fortran,
}

/// Says which function some code is compiled for.
pub trait Known {
    /// The function, if the code is only for one.
    fn only() -> Option<&'static Function>;

    #[inline(always)]
    fn function(called: &'static Function) -> &'static Function {
        Self::only().unwrap_or(called)
    }
}

/// Any function. Those that programs call most get their own copy of the code, which knows their
/// role and arguments in advance, and takes half the time.
pub struct Any;

impl Known for Any {
    #[inline(always)]
    fn only() -> Option<&'static Function> {
        None
    }
}

type Dispatch = unsafe extern "C-unwind" fn(&Entry, Frame) -> usize;

/// An exported name, or an alias of one.
#[repr(C)]
pub struct Entry {
    /// First, for the trampoline.
    dispatch: Dispatch,
    pub symbol: &'static CStr,
    /// The definition that ours hides, if that was settled when a caller was loaded; or 0.
    pub target: AtomicUsize,
    /// Whether the target's library must be kept loaded from the first call on.
    pub must_keep: bool,
    /// The definition that calls go to, or 0 before the first.
    pub next: AtomicUsize,
    /// The MPI that is recorded, if `next` belongs to it. Set before `next`.
    pub mpi: AtomicPtr<Mpi>,
    /// For a `PMPI_` name: whether another tool has the `MPI_` one. Set before `next`.
    pub is_behind: AtomicBool,
    pub way: Way,
}

impl Entry {
    const fn new(dispatch: Dispatch, symbol: &'static CStr, way: Way) -> Self {
        Self {
            dispatch,
            symbol,
            target: AtomicUsize::new(0),
            must_keep: false,
            next: AtomicUsize::new(0),
            mpi: AtomicPtr::new(null_mut()),
            is_behind: AtomicBool::new(false),
            way,
        }
    }

    /// The same function, with another definition behind it.
    pub fn alias(&self, target: usize, must_keep: bool) -> Self {
        let target = AtomicUsize::new(target);
        Self { target, must_keep, ..Self::new(self.dispatch, self.symbol, self.way) }
    }

    /// Makes `target` the definition, unless there is one. Returns whether that is `target`.
    pub fn claim(&self, target: usize) -> bool {
        let before = self.target.compare_exchange(0, target, Relaxed, Relaxed);
        before.is_ok() || before == Err(target)
    }
}

// The linker would export them.
std::arch::global_asm!(".hidden __start_laggard_entries, __stop_laggard_entries");

/// The entries of all exported names.
pub fn exported() -> &'static [Entry] {
    unsafe extern "C" {
        static __start_laggard_entries: [usize; 0];
        static __stop_laggard_entries: [usize; 0];
    }
    // SAFETY: the linker defines the section's bounds, and it holds nothing but entries.
    unsafe {
        let first = (&raw const __start_laggard_entries).cast::<Entry>();
        let len = (&raw const __stop_laggard_entries).cast::<Entry>().offset_from_unsigned(first);
        std::slice::from_raw_parts(first, len)
    }
}

macro_rules! entry {
    ($symbol:expr, $way:expr, $known:ty) => {
        const _: () = {
            #[unsafe(link_section = "laggard_entries")]
            static ENTRY: Entry =
                Entry::new(dispatch::<$known>, terminated(concat!($symbol, "\0")), $way);

            #[unsafe(naked)]
            #[unsafe(export_name = $symbol)]
            unsafe extern "C" fn entry() {
                crate::trampoline::enter!(ENTRY)
            }
        };
    };
}

macro_rules! function {
    ($name:literal, $role:ident, $letters:literal, $is_persistent:literal, $known:ident) => {
        const _: () = {
            static ID: AtomicU32 = AtomicU32::new(0);
            static FUNCTION: Function = Function {
                name: $name,
                id: &ID,
                role: Role::$role,
                signature: Signature::new($name, $letters),
                is_persistent: $is_persistent,
            };
            #[allow(dead_code, reason = "only some functions get their own code")]
            struct This;
            impl Known for This {
                #[inline(always)]
                fn only() -> Option<&'static Function> {
                    Some(&FUNCTION)
                }
            }
            entry!($name, Way::C(&FUNCTION), $known);
            entry!(concat!("P", $name), Way::Profiling(&FUNCTION), $known);
        };
    };
}

const fn terminated(text: &'static str) -> &'static CStr {
    match CStr::from_bytes_with_nul(text.as_bytes()) {
        Ok(text) => text,
        Err(_) => panic!("a symbol has one terminator"),
    }
}

include!(concat!(env!("OUT_DIR"), "/functions.rs"));
