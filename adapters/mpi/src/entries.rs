//! The exported names, and the trampoline that all of them jump to.

use std::arch::naked_asm;
use std::ffi::CStr;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};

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
pub enum Way {
    C(&'static Function),
    /// The `PMPI_` name, which is the program's call on behalf of Fortran, or of a tool ahead of us.
    Profiling(&'static Function),
    Fortran,
}

/// Says which function some code is compiled for.
pub trait Known {
    fn function(called: &'static Function) -> &'static Function;
}

/// Any function. Those that programs call most get their own copy of the code, which knows their
/// role and arguments in advance, and takes half the time.
pub struct Any;

impl Known for Any {
    #[inline(always)]
    fn function(called: &'static Function) -> &'static Function {
        called
    }
}

#[repr(C)]
pub struct Entry {
    /// First, for the trampoline.
    dispatch: unsafe extern "C-unwind" fn(&Entry, Frame) -> usize,
    pub symbol: &'static CStr,
    /// The definition that ours hides, or 0 until it is first needed.
    pub next: AtomicUsize,
    /// For a `PMPI_` name: whether another tool has the `MPI_` one. Set before `next`.
    pub is_behind: AtomicBool,
    pub way: Way,
}

/// Calls the `dispatch` of the entry in `r11`. The unwinding directives let a C++ exception that an error handler
/// throws pass through.
#[unsafe(naked)]
unsafe extern "C" fn trampoline() {
    naked_asm!(
        ".cfi_startproc",
        "sub rsp, 56",
        ".cfi_adjust_cfa_offset 56",
        "mov [rsp], rdi",
        "mov [rsp + 8], rsi",
        "mov [rsp + 16], rdx",
        "mov [rsp + 24], rcx",
        "mov [rsp + 32], r8",
        "mov [rsp + 40], r9",
        "mov rdi, r11",
        "mov rsi, rsp",
        "call [r11]",
        "add rsp, 56",
        ".cfi_adjust_cfa_offset -56",
        "ret",
        ".cfi_endproc",
    )
}

macro_rules! entry {
    ($symbol:expr, $way:expr, $known:ty) => {
        const _: () = {
            static ENTRY: Entry = Entry {
                dispatch: dispatch::<$known>,
                symbol: terminated(concat!($symbol, "\0")),
                next: AtomicUsize::new(0),
                is_behind: AtomicBool::new(false),
                way: $way,
            };

            #[unsafe(naked)]
            #[unsafe(export_name = $symbol)]
            unsafe extern "C" fn entry() {
        naked_asm!("lea r11, [rip + {}]", "jmp {}", sym ENTRY, sym trampoline)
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
                fn function(_: &'static Function) -> &'static Function {
                    &FUNCTION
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
