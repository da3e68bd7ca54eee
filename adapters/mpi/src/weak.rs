//! Keeps our names from passing for functions that the MPI lacks.
//!
//! Code that serves several MPIs, as mpi4py's wheels do, declares the newer functions weak and
//! tests them for null. With this library loaded none would be, so their addresses are put back to
//! null in each module that took them.

use std::ffi::{CStr, CString};

use crate::loader;

const DT_STRTAB: u64 = 5;
const DT_SYMTAB: u64 = 6;
const DT_RELA: u64 = 7;
const DT_RELASZ: u64 = 8;
const R_X86_64_GLOB_DAT: u64 = 6;
const STB_WEAK: u8 = 2;
const PAGE: usize = 4096;

/// A word that holds the address of a weak MPI symbol.
struct Slot {
    name: CString,
    address: *mut usize,
    is_read_only: bool,
}

extern "C" fn on_load() {
    // This library has its own copy of `std`. A failure is reported through the probe.
    std::panic::set_hook(Box::new(|_| {}));
    let _ = std::panic::catch_unwind(hide_missing);
}

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = on_load;

/// Call at start-up, and again when MPI starts, for the modules that were opened since.
pub fn hide_missing() {
    let mut slots = Vec::new();
    // SAFETY: the module is loaded, and stays so while the loader's lock is held.
    loader::each_module(|module| unsafe { find_slots(module, &mut slots) });
    for Slot { name, address, is_read_only } in slots {
        let page = (address as usize / PAGE * PAGE) as *mut libc::c_void;
        // SAFETY: the slot is an aligned word of a loaded module, and null is what the loader would
        // have stored there. Its page gets back the protection that it had.
        unsafe {
            if loader::is_ours(address.read())
                && loader::next(&name, address as u64).is_none()
                && (!is_read_only
                    || libc::mprotect(page, PAGE, libc::PROT_READ | libc::PROT_WRITE) == 0)
            {
                address.write_volatile(0);
                if is_read_only {
                    libc::mprotect(page, PAGE, libc::PROT_READ);
                }
            }
        }
    }
}

/// # Safety
/// `module` is the loader's description of a module that stays loaded.
unsafe fn find_slots(module: &libc::dl_phdr_info, slots: &mut Vec<Slot>) {
    let bias = module.dlpi_addr;
    // SAFETY: the loader has checked and used these headers and tables.
    unsafe {
        let headers = std::slice::from_raw_parts(module.dlpi_phdr, module.dlpi_phnum.into());
        let segment = |kind| headers.iter().find(|header| header.p_type == kind);
        let Some(dynamic) = segment(libc::PT_DYNAMIC) else { return };
        let dynamic = bias.wrapping_add(dynamic.p_vaddr) as *const [u64; 2];
        let entries = (0..).map(|at| dynamic.add(at).read()).take_while(|[tag, _]| *tag != 0);
        let value =
            |wanted| entries.clone().find(|[tag, _]| *tag == wanted).map(|[_, value]| value);
        // The loader has already added the bias, except where the section is read-only.
        let table = |tag| value(tag).map(|at| if at < bias { at + bias } else { at });
        let (Some(strings), Some(symbols), Some(relocations), Some(bytes @ 1..)) =
            (table(DT_STRTAB), table(DT_SYMTAB), table(DT_RELA), value(DT_RELASZ))
        else {
            return;
        };
        let page = |address: u64| address / PAGE as u64;
        let protected = segment(libc::PT_GNU_RELRO)
            .map_or(0..0, |part| page(part.p_vaddr)..page(part.p_vaddr + part.p_memsz));
        let relocations =
            std::slice::from_raw_parts(relocations as *const [u64; 3], bytes as usize / 24);
        for &[offset, info, _] in
            relocations.iter().filter(|[_, info, _]| info & 0xffff_ffff == R_X86_64_GLOB_DAT)
        {
            let symbol = &*(symbols as *const libc::Elf64_Sym).add((info >> 32) as usize);
            if symbol.st_info >> 4 != STB_WEAK || symbol.st_shndx != 0 {
                continue;
            }
            let name = CStr::from_ptr((strings + u64::from(symbol.st_name)) as *const _);
            if [&b"MPI_"[..], b"PMPI_", b"mpi_"]
                .iter()
                .any(|start| name.to_bytes().starts_with(start))
            {
                let address = bias.wrapping_add(offset) as *mut usize;
                slots.push(Slot {
                    name: name.into(),
                    address,
                    is_read_only: protected.contains(&page(offset)),
                });
            }
        }
    }
}
