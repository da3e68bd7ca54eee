//! A loaded ELF module, as the loader sees it: what it imports, and what it defines.
//!
//! It holds no state and does not depend on the probe, so each adapter's library can have a copy.

mod modules;
mod needs;
mod writing;

use std::ffi::{CStr, c_char};
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use libc::{Elf64_Phdr, Elf64_Sym};

pub use modules::{count_loads, each_module};
pub use needs::search_order;

const DT_NEEDED: u64 = 1;
const DT_PLTRELSZ: u64 = 2;
const DT_HASH: u64 = 4;
const DT_STRTAB: u64 = 5;
const DT_SYMTAB: u64 = 6;
const DT_RELA: u64 = 7;
const DT_RELASZ: u64 = 8;
const DT_SONAME: u64 = 14;
const DT_JMPREL: u64 = 23;
const DT_GNU_HASH: u64 = 0x6fff_fef5;
const DT_VERSYM: u64 = 0x6fff_fff0;
const DT_RELACOUNT: u64 = 0x6fff_fff9;
const DT_VERDEF: u64 = 0x6fff_fffc;
const DT_VERNEED: u64 = 0x6fff_fffe;

const IS_ARM: bool = cfg!(target_arch = "aarch64");
// The relocations of words that hold a function's address: a variable, and the two kinds of slot.
const ABSOLUTE: u32 = if IS_ARM { 257 } else { 1 };
const GLOB_DAT: u32 = if IS_ARM { 1025 } else { 6 };
const JUMP_SLOT: u32 = if IS_ARM { 1026 } else { 7 };
const STB_WEAK: u8 = 2;
const STT_FUNC: u8 = 2;
const UNDEFINED: u16 = 0;
/// In a symbol's version: it is not the default one.
const HIDDEN: u16 = 0x8000;
/// Lower numbers mean that a symbol has no version.
const FIRST_VERSION: u16 = 2;

#[repr(C)]
struct Relocation {
    offset: u64,
    /// The symbol's index, above the type's 32 bits.
    info: u64,
    addend: i64,
}

/// `Elf64_Verneed`: a library that versions are needed from.
#[repr(C)]
struct NeededLibrary {
    _unused: [u32; 2],
    first: u32,
    next: u32,
}

/// `Elf64_Vernaux`.
#[repr(C)]
struct NeededVersion {
    _unused: [u16; 3],
    number: u16,
    name: u32,
    next: u32,
}

/// `Elf64_Verdef`.
#[repr(C)]
struct DefinedVersion {
    _unused: [u16; 2],
    number: u16,
    _also_unused: [u16; 3],
    /// The distance to the offset of its name.
    names: u32,
    next: u32,
}

/// A word through which a module calls a function of another.
pub struct Import<'a> {
    /// The function's.
    pub name: &'a CStr,
    /// The one that the module was linked with, if the function had versions.
    pub version: Option<&'a CStr>,
    /// Whether the word is only jumped through, and so may be filled in at the first call.
    pub may_be_lazy: bool,
    /// Whether the word is null where nothing defines the function.
    pub is_weak: bool,
    /// Holds where the calls go. It may be read-only.
    pub word: &'a AtomicUsize,
}

impl Import<'_> {
    /// Where the calls go now. For one that is not bound yet, that is in the module itself.
    pub fn held(&self) -> usize {
        self.word.load(Relaxed)
    }
}

/// A module.
///
/// Every `unsafe` block below reads tables that the loader has read too, of a module that is loaded.
#[derive(Clone, Copy)]
pub struct Image<'a> {
    /// Empty for the executable.
    pub path: &'a CStr,
    file_name: &'a [u8],
    soname: Option<&'a CStr>,
    bias: usize,
    headers: &'a [Elf64_Phdr],
    dynamic: &'a [[u64; 2]],
    strings: usize,
    symbols: usize,
}

impl<'a> Image<'a> {
    /// # Safety
    /// `info` is from the loader, and its module stays loaded for `'a`.
    pub unsafe fn new(info: &libc::dl_phdr_info) -> Self {
        let bias = info.dlpi_addr as usize;
        // SAFETY: the caller's promise. The dynamic section is mapped, and ends with tag 0.
        let (path, headers, dynamic) = unsafe {
            let headers = std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into());
            let section = headers.iter().find(|header| header.p_type == libc::PT_DYNAMIC);
            let dynamic = section.map_or(&[][..], |header| {
                let first = bias.wrapping_add(header.p_vaddr as usize) as *const [u64; 2];
                let count = (0..).take_while(|&at| first.add(at).read()[0] != 0).count();
                std::slice::from_raw_parts(first, count)
            });
            (CStr::from_ptr(info.dlpi_name), headers, dynamic)
        };
        let file_name = path.to_bytes().rsplit(|&byte| byte == b'/').next().unwrap_or_default();
        let image =
            Self { path, file_name, soname: None, bias, headers, dynamic, strings: 0, symbols: 0 };
        let Some((strings, symbols)) = image.table(DT_STRTAB).zip(image.table(DT_SYMTAB)) else {
            return Self { dynamic: &[], ..image };
        };
        let image = Self { strings, symbols, ..image };
        Self { soname: image.values(DT_SONAME).next().map(|offset| image.string(offset)), ..image }
    }

    /// Whether it is the program itself.
    pub fn is_executable(&self) -> bool {
        self.path.is_empty()
    }

    /// Whether it has symbols for the loader.
    pub fn is_dynamic(&self) -> bool {
        !self.dynamic.is_empty()
    }

    /// The addresses and flags of each segment of a type.
    pub fn segments(&self, kind: u32) -> impl Iterator<Item = (Range<usize>, u32)> {
        self.headers.iter().filter(move |header| header.p_type == kind).map(|header| {
            let start = self.bias.wrapping_add(header.p_vaddr as usize);
            (start..start + header.p_memsz as usize, header.p_flags)
        })
    }

    /// Whether an address is in one of its loaded segments.
    pub fn contains(&self, address: usize) -> bool {
        self.segments(libc::PT_LOAD).any(|(range, _)| range.contains(&address))
    }

    fn values(&self, wanted: u64) -> impl Iterator<Item = usize> {
        self.dynamic.iter().filter(move |[tag, _]| *tag == wanted).map(|[_, value]| *value as usize)
    }

    /// The loader adds the bias to some of these in place, and not to others.
    fn table(&self, tag: u64) -> Option<usize> {
        let value = self.values(tag).next()?;
        Some(if self.contains(value) { value } else { value.wrapping_add(self.bias) })
    }

    fn string(&self, offset: usize) -> &'a CStr {
        // SAFETY: see the type.
        unsafe { CStr::from_ptr((self.strings + offset) as *const c_char) }
    }

    fn symbol(&self, index: usize) -> &'a Elf64_Sym {
        // SAFETY: see the type.
        unsafe { &*(self.symbols as *const Elf64_Sym).add(index) }
    }

    /// The libraries that it was linked with.
    pub fn needed(&self) -> impl Iterator<Item = &'a CStr> {
        self.values(DT_NEEDED).map(|offset| self.string(offset))
    }

    /// Whether it is what a module gets that needs `name`.
    pub fn answers_to(&self, name: &CStr) -> bool {
        self.is_named(name) || self.file_name() == name.to_bytes()
    }

    /// Whether `name` is its whole path, or the name that it gives itself.
    pub fn is_named(&self, name: &CStr) -> bool {
        self.soname == Some(name) || self.path == name
    }

    /// The last part of its path.
    pub fn file_name(&self) -> &'a [u8] {
        self.file_name
    }

    fn relocations(&self, table: u64, size: u64) -> &'a [Relocation] {
        let Some((start, bytes)) = self.table(table).zip(self.values(size).next()) else {
            return &[];
        };
        // SAFETY: see the type.
        unsafe { std::slice::from_raw_parts(start as _, bytes / size_of::<Relocation>()) }
    }

    /// What the last word that the loader fills in holds.
    pub fn last_word(&self) -> Option<usize> {
        let offset = self.relocations(DT_JMPREL, DT_PLTRELSZ).last()?.offset as usize;
        // SAFETY: it is an aligned word of the module, which is only ever written whole.
        Some(unsafe { AtomicUsize::from_ptr(self.bias.wrapping_add(offset) as _) }.load(Relaxed))
    }

    /// The imported functions whose names start with one of `prefixes`.
    pub fn imports(&self, prefixes: &[&str]) -> impl Iterator<Item = Import<'a>> {
        self.words(prefixes, |kind, symbol| kind != ABSOLUTE && symbol.st_shndx == UNDEFINED)
    }

    /// The same, with the variables that start as a function's address, and with the module's uses
    /// of its own functions, which another module's may replace.
    pub fn references(&self, prefixes: &[&str]) -> impl Iterator<Item = Import<'a>> {
        let is_writable = |slot| {
            let mut segments = self.segments(libc::PT_LOAD);
            segments.any(|(range, flags)| range.contains(&slot) && flags & libc::PF_W != 0)
        };
        self.words(prefixes, |_, _| true).filter(move |it| is_writable(it.word.as_ptr() as usize))
    }

    fn words(
        &self,
        prefixes: &[&str],
        is_wanted: fn(u32, &Elf64_Sym) -> bool,
    ) -> impl Iterator<Item = Import<'a>> {
        // Those that name no symbol come first, and may be millions.
        let unnamed = self.values(DT_RELACOUNT).next().unwrap_or(0);
        let eager = self.relocations(DT_RELA, DT_RELASZ).iter().skip(unnamed);
        eager.chain(self.relocations(DT_JMPREL, DT_PLTRELSZ)).filter_map(move |relocation| {
            let (index, kind) = ((relocation.info >> 32) as usize, relocation.info as u32);
            let is_address =
                matches!((kind, relocation.addend), (GLOB_DAT | JUMP_SLOT, _) | (ABSOLUTE, 0));
            let symbol = is_address.then(|| self.symbol(index))?;
            let name = is_wanted(kind, symbol).then(|| self.symbol_name_if(symbol, prefixes))??;
            let word = self.bias.wrapping_add(relocation.offset as usize) as *mut usize;
            word.is_aligned().then(|| Import {
                name,
                version: self.needed_version(self.version_number(index)),
                may_be_lazy: kind == JUMP_SLOT,
                is_weak: symbol.st_info >> 4 == STB_WEAK,
                // SAFETY: it is an aligned word of the module, which is only ever written whole.
                word: unsafe { AtomicUsize::from_ptr(word) },
            })
        })
    }

    /// A symbol's name, if it has one of the prefixes. Most are long, and differ in the first byte.
    fn symbol_name_if(&self, symbol: &Elf64_Sym, prefixes: &[&str]) -> Option<&'a CStr> {
        // SAFETY: see the type.
        let first = unsafe { &*((self.strings + symbol.st_name as usize) as *const u8) };
        let may_match = prefixes.iter().any(|prefix| prefix.as_bytes().first() == Some(first));
        let name = may_match.then(|| self.string(symbol.st_name as usize))?;
        prefixes.iter().any(|prefix| name.to_bytes().starts_with(prefix.as_bytes())).then_some(name)
    }

    fn version_number(&self, index: usize) -> u16 {
        // SAFETY: see the type.
        self.table(DT_VERSYM).map_or(0, |table| unsafe { (table as *const u16).add(index).read() })
    }

    /// The records from `first` on, each with its address. `next` is the distance to the next one.
    fn chain<T: 'a>(
        first: Option<usize>,
        next: fn(&T) -> u32,
    ) -> impl Iterator<Item = (usize, &'a T)> {
        // SAFETY: see the type.
        let at = |address: usize| (address, unsafe { &*(address as *const T) });
        std::iter::successors(first.map(at), move |&(address, record)| {
            (next(record) != 0).then(|| at(address + next(record) as usize))
        })
    }

    fn needed_version(&self, number: u16) -> Option<&'a CStr> {
        let libraries = Self::chain::<NeededLibrary>(self.table(DT_VERNEED), |it| it.next);
        let mut versions = libraries.flat_map(|(address, library)| {
            Self::chain::<NeededVersion>(Some(address + library.first as usize), |it| it.next)
        });
        let (_, version) = versions.find(|(_, it)| it.number & !HIDDEN == number & !HIDDEN)?;
        Some(self.string(version.name as usize))
    }

    fn defined_version(&self, number: u16) -> Option<&'a CStr> {
        let mut versions = Self::chain::<DefinedVersion>(self.table(DT_VERDEF), |it| it.next);
        let (address, version) = versions.find(|(_, it)| it.number == number & !HIDDEN)?;
        // SAFETY: see the type.
        Some(self.string(unsafe { *((address + version.names as usize) as *const u32) } as usize))
    }

    /// The address of a function that it defines. With no `version`, that is the default one.
    pub fn find(&self, name: &CStr, version: Option<&CStr>) -> Option<usize> {
        let is_it = |&index: &usize| {
            let (symbol, number) = (self.symbol(index), self.version_number(index));
            let has_version = || match version {
                Some(_) if number >= FIRST_VERSION => self.defined_version(number) == version,
                _ => number & HIDDEN == 0,
            };
            self.is_function(index) && self.string(symbol.st_name as usize) == name && has_version()
        };
        let index = self.candidates(name).find(is_it)?;
        Some(self.bias.wrapping_add(self.symbol(index).st_value as usize))
    }

    fn is_function(&self, index: usize) -> bool {
        let symbol = self.symbol(index);
        symbol.st_shndx != UNDEFINED && symbol.st_info & 0xf == STT_FUNC
    }

    /// The symbols among which a name must be.
    fn candidates(&self, name: &CStr) -> Range<usize> {
        let Some(table) = self.table(DT_GNU_HASH).map(GnuHash) else { return self.hashed() };
        let hash = (name.to_bytes().iter())
            .fold(5381u32, |hash, &byte| hash.wrapping_mul(33).wrapping_add(byte.into()));
        (hash as usize).checked_rem(table.buckets()).map_or(0..0, |bucket| table.chain(bucket))
    }

    /// The symbols among which all that it defines must be.
    fn hashed(&self) -> Range<usize> {
        let Some(table) = self.table(DT_GNU_HASH).map(GnuHash) else {
            return 0..self.table(DT_HASH).map_or(0, |table| hash_word(table, 1));
        };
        let mut chains = (0..table.buckets()).rev().map(|bucket| table.chain(bucket));
        chains.find(|chain| !chain.is_empty()).map_or(0..0, |last| table.first_symbol()..last.end)
    }
}

fn hash_word(table: usize, at: usize) -> usize {
    // SAFETY: see `Image`.
    unsafe { *(table as *const u32).add(at) as usize }
}

/// Four words of header and a Bloom filter, then the buckets, then a hash for each symbol.
struct GnuHash(usize);

impl GnuHash {
    fn buckets(&self) -> usize {
        hash_word(self.0, 0)
    }

    fn first_symbol(&self) -> usize {
        hash_word(self.0, 1)
    }

    /// The symbols in a bucket.
    fn chain(&self, bucket: usize) -> Range<usize> {
        let first_bucket = 4 + 2 * hash_word(self.0, 2);
        let first = hash_word(self.0, first_bucket + bucket);
        if first == 0 {
            return 0..0;
        }
        let hashes = first_bucket + self.buckets();
        let is_last =
            |&index: &usize| hash_word(self.0, hashes + index - self.first_symbol()) & 1 == 1;
        first..(first..usize::MAX).find(is_last).map_or(first, |last| last + 1)
    }
}
