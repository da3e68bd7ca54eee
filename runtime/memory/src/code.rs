//! The process's own code: which module holds an address, and the operand at an instruction.
//!
//! Instructions are decoded inside the process, because a page's node must be asked for while it is
//! mapped. A sweep that ends at the sampled one finds them; the unwinder's tables would need its
//! locks.

use std::io;
use std::ops::Range;

use laggard_locality::{Change, Code, Locality, ObjectKind};
use laggard_probe::{arrivals, registry};
use laggard_record::Module;
use rustc_hash::FxHashMap;

use crate::decode::{MAX_LENGTH, Operand};

/// How far before an instruction decoding starts.
const RUN_UP: u64 = 96;
const MAX_OPERANDS: usize = 14_000;
const PAGE: u64 = 4096;

#[derive(Default)]
pub(crate) struct Modules {
    /// In order of address, each with whether its variables have been read.
    loaded: Vec<(Module, Range<u64>, bool)>,
    is_fresh: bool,
    /// The last load that the list takes in, and the last before one was found to be gone.
    arrival_ns: u64,
    voided_ns: u64,
    operands: FxHashMap<u64, Option<Operand>>,
}

impl Modules {
    /// Lets the next instruction that is in no known module cause a look at the loader's list.
    pub fn expire(&mut self) {
        self.is_fresh = false;
    }

    /// Whether a module has been loaded since the list was read, perhaps over one that is in it.
    pub fn is_outdated(&self) -> bool {
        self.arrival_ns != arrivals::latest_ns()
    }

    /// Reads the loader's list. If a module has gone, what was known about addresses is void.
    pub fn refresh(&mut self, locality: &mut Locality) {
        self.arrival_ns = arrivals::latest_ns();
        let now = registry::loaded_modules();
        if self.loaded.iter().any(|old| now.iter().all(|new| new.0.module != old.0.module)) {
            self.loaded.clear();
            self.operands.clear();
            self.voided_ns = self.arrival_ns;
            locality.change(self.voided_ns, ObjectKind::Static, Change::Forget);
        }
        for (module, range) in now {
            if self.loaded.iter().all(|old| old.0.module != module.module) {
                self.loaded.push((module, range, false));
            }
        }
        self.loaded.sort_by_key(|(_, range, _)| range.start);
        self.is_fresh = true;
    }

    fn find(&self, address: u64) -> Option<usize> {
        let at = self.loaded.partition_point(|it| it.1.start <= address).checked_sub(1)?;
        self.loaded[at].1.contains(&address).then_some(at)
    }

    /// The code that was at an address at `time_ns`.
    pub fn locate(
        &mut self,
        instruction: u64,
        time_ns: u64,
        locality: &mut Locality,
    ) -> Option<Code> {
        if self.is_outdated() || (!self.is_fresh && self.find(instruction).is_none()) {
            self.refresh(locality);
        }
        let now = self.find(instruction).map(|at| &self.loaded[at].0);
        let now = now.map(|module| (module.module, instruction.wrapping_sub(module.bias)));
        arrivals::locate_then(instruction, time_ns, now)
    }

    /// Announces the variables of the module that holds `address`, the first time that one does.
    pub fn note_data(&mut self, address: u64, locality: &mut Locality) {
        let Some((module, _, is_read)) = self.find(address).map(|at| &mut self.loaded[at]) else {
            return;
        };
        if !std::mem::replace(is_read, true) && !module.path.contains("/liblaggard") {
            let since_ns = self.voided_ns.max(arrivals::latest_at(address));
            for block in crate::statics::variables(module).unwrap_or_default() {
                locality.change(since_ns, ObjectKind::Static, Change::Begin(block));
            }
        }
    }

    /// `None` if the code that ran at `time_ns` is gone.
    pub fn operand(&mut self, ip: u64, time_ns: u64) -> Option<Operand> {
        if arrivals::is_replaced(ip, time_ns) {
            return None;
        }
        // Code outside any module was generated, and may be replaced.
        if self.find(ip).is_none() || self.is_outdated() {
            return decode(ip);
        }
        if self.operands.len() >= MAX_OPERANDS {
            self.operands.clear();
        }
        *self.operands.entry(ip).or_insert_with(|| decode(ip))
    }
}

fn decode(ip: u64) -> Option<Operand> {
    let mut bytes = [0; RUN_UP as usize + MAX_LENGTH];
    // The page before may not be mapped.
    [RUN_UP, RUN_UP.min(ip % PAGE)].into_iter().find_map(|before| {
        let length = copy(ip.checked_sub(before)?, &mut bytes).ok()?;
        Some(Operand::at(&bytes[..length], before as usize, ip))
    })?
}

/// Has the kernel copy our own memory, since another thread may unmap it at any moment.
fn copy(address: u64, into: &mut [u8]) -> io::Result<usize> {
    let local = libc::iovec { iov_base: into.as_mut_ptr().cast(), iov_len: into.len() };
    let remote = libc::iovec { iov_base: address as *mut _, iov_len: into.len() };
    // SAFETY: the kernel writes only to `into`, and checks the other range. The thread is named,
    // and not the process, because the main thread may have ended.
    let copied = unsafe {
        libc::process_vm_readv(libc::syscall(libc::SYS_gettid) as i32, &local, 1, &remote, 1, 0)
    };
    usize::try_from(copied).map_err(|_| io::Error::last_os_error())
}

/// Why no instruction can be decoded, if none can.
pub(crate) fn obstacle() -> Option<String> {
    let error = copy(obstacle as *const () as u64, &mut [0]).err()?.kind();
    Some(format!(
        "process_vm_readv was refused ({error}), so timer samples have no address; in a container, add CAP_SYS_PTRACE"
    ))
}
