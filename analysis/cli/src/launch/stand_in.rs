//! Builds a `libgomp.so.1` that holds no code, and only makes the loader bring in libomp.
//!
//! A link to libomp would do for most programs. This also:
//! - has libgomp's `SONAME`, so that preloading it overrides a `DT_RPATH` without loading the real
//!   libgomp too, whose constructor would pin the main thread;
//! - defines what libomp lacks, so that a program which needs that still loads, and `liblaggard`
//!   can start it again on the real libgomp.

use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::Result;
use laggard_collector::stand_in::{LIBGOMP, MISSING_SYMBOL};

use super::openmp::Substitute;

const FILE_HEADER: usize = 64;
const PROGRAM_HEADER: usize = 56;
const SEGMENTS: usize = 3;
/// Version 1 is the file itself.
const FIRST_VERSION: usize = 2;

/// Beside the stand-in, the directory for a copy of libomp.
const SPARE: &str = "spare";

/// A little-endian image, in which addresses are offsets.
struct Image(Vec<u8>);

impl Image {
    /// Appends fields, each given with its size.
    fn put(&mut self, fields: &[(usize, usize)]) {
        for &(value, size) in fields {
            self.0.extend_from_slice(&(value as u64).to_le_bytes()[..size]);
        }
    }

    /// Aligns the end, and returns its address.
    fn start_table(&mut self) -> usize {
        self.0.resize(self.0.len().next_multiple_of(8), 0);
        self.0.len()
    }

    fn put_string(&mut self, text: &[u8]) -> usize {
        self.0.extend_from_slice(text);
        self.0.push(0);
        self.0.len() - text.len() - 1
    }
}

/// Writes the stand-in into a new directory. Another host may lack libomp, and could not start the
/// program at all, so with `for_other_hosts` a copy goes there too.
pub fn install(substitute: &Substitute, directory: &Path, for_other_hosts: bool) -> Result<()> {
    let spare = directory.join(SPARE);
    std::fs::create_dir_all(&spare)?;
    if let Some(name) = substitute.libomp.file_name().filter(|_| for_other_hosts) {
        // A full disk must not stop a program that has the original, nor leave half a library.
        if std::fs::copy(&substitute.libomp, spare.join(name)).is_err() {
            let _ = std::fs::remove_file(spare.join(name));
        }
    }
    Ok(std::fs::write(directory.join(LIBGOMP), build(substitute)?)?)
}

/// The name by which the stand-in asks for libomp, and where the loader is to look for it.
fn search_for(libomp: &Path) -> (&[u8], Vec<u8>) {
    let spare = format!("$ORIGIN/{SPARE}").into_bytes();
    let home = libomp.parent().unwrap_or(libomp).as_os_str().as_bytes();
    match libomp.file_name() {
        Some(name) if !home.iter().any(|byte| b":$".contains(byte)) => {
            (name.as_bytes(), [home, b":", &spare].concat())
        }
        _ => (libomp.as_os_str().as_bytes(), spare),
    }
}

/// The bytes of the stand-in. The System V ABI and the LSB's symbol versioning give the layouts.
fn build(substitute: &Substitute) -> Result<Vec<u8>> {
    let Substitute { libomp, versions, missing, .. } = substitute;
    let mut image = Image(vec![0; FILE_HEADER + SEGMENTS * PROGRAM_HEADER]);
    let current: Vec<&str> = missing
        .iter()
        .filter(|(_, is_default)| *is_default)
        .map(|(symbol, _)| &*symbol.name)
        .collect();
    let list = image.put_string(current.join(" ").as_bytes());

    let strings = image.put_string(b"");
    let mut intern = |text: &[u8]| image.put_string(text) - strings;
    let (needed, search) = search_for(libomp);
    let [own_name, needed, search] = [LIBGOMP.as_bytes(), needed, &search].map(&mut intern);
    let definitions: Vec<(&str, usize)> = [LIBGOMP]
        .into_iter()
        .chain(versions.iter().map(String::as_str))
        .map(|name| (name, intern(name.as_bytes())))
        .collect();
    // Each symbol's name and version index. All of them point at the list.
    let mut symbols = vec![(intern(MISSING_SYMBOL.to_bytes()), 1)];
    symbols.extend(missing.iter().map(|(symbol, _)| {
        let version = versions.iter().position(|known| *known == symbol.version);
        (intern(symbol.name.as_bytes()), version.map_or(1, |at| FIRST_VERSION + at))
    }));
    let strings_len = image.0.len() - strings;

    let symbol_table = image.start_table();
    image.put(&[(0, 8); 3]);
    for &(name, _) in &symbols {
        const GLOBAL_WITHOUT_TYPE: usize = 0x10;
        image.put(&[(name, 4), (GLOBAL_WITHOUT_TYPE, 2), (1, 2), (list, 8), (0, 8)]);
    }
    let symbol_versions = image.start_table();
    image.put(&[(0, 2)]);
    symbols.iter().for_each(|&(_, version)| image.put(&[(version, 2)]));

    let hash_table = image.start_table();
    put_hash_table(&mut image, strings, &symbols);

    let version_table = image.start_table();
    for (at, &(text, name)) in definitions.iter().enumerate() {
        let (is_file, next) =
            (usize::from(at == 0), if at + 1 < definitions.len() { 28 } else { 0 });
        let hash = object::elf::hash(text.as_bytes()) as usize;
        image.put(&[
            (1, 2),
            (is_file, 2),
            (at + 1, 2),
            (1, 2),
            (hash, 4),
            (20, 4),
            (next, 4),
            (name, 4),
            (0, 4),
        ]);
    }

    let dynamic = image.start_table();
    for (tag, value) in [
        (1, needed),                      // DT_NEEDED
        (14, own_name),                   // DT_SONAME
        (15, search),                     // DT_RPATH
        (4, hash_table),                  // DT_HASH
        (5, strings),                     // DT_STRTAB
        (10, strings_len),                // DT_STRSZ
        (6, symbol_table),                // DT_SYMTAB
        (11, 24),                         // DT_SYMENT
        (0x6fff_fff0, symbol_versions),   // DT_VERSYM
        (0x6fff_fffc, version_table),     // DT_VERDEF
        (0x6fff_fffd, definitions.len()), // DT_VERDEFNUM
        (0, 0),
    ] {
        image.put(&[(tag, 8), (value, 8)]);
    }
    let headers = headers(substitute, dynamic, image.0.len())?;
    image.0[..headers.len()].copy_from_slice(&headers);
    Ok(image.0)
}

fn put_hash_table(image: &mut Image, strings: usize, symbols: &[(usize, usize)]) {
    const BUCKETS: usize = 509;
    let (mut buckets, mut chains) = (vec![0; BUCKETS], vec![0]);
    for &(name, _) in symbols {
        let text = image.0[strings + name..].split(|&byte| byte == 0).next().unwrap_or_default();
        let bucket = &mut buckets[object::elf::hash(text) as usize % BUCKETS];
        chains.push(std::mem::replace(bucket, chains.len()));
    }
    for &word in [BUCKETS, chains.len()].iter().chain(&buckets).chain(&chains) {
        image.put(&[(word, 4)]);
    }
}

fn headers(substitute: &Substitute, dynamic: usize, len: usize) -> Result<Vec<u8>> {
    const READ_WRITE: usize = 6;
    // The class, machine and flags are libomp's own.
    let mut model = [0; FILE_HEADER];
    std::fs::File::open(&substitute.libomp)?.read_exact(&mut model)?;
    let mut out = Image(model[..24].to_vec());
    out.put(&[(0, 8), (FILE_HEADER, 8), (0, 8)]);
    out.0.extend_from_slice(&model[48..52]);
    out.put(&[(FILE_HEADER, 2), (PROGRAM_HEADER, 2), (SEGMENTS, 2), (0, 2), (0, 2), (0, 2)]);
    // PT_LOAD, PT_DYNAMIC, and PT_GNU_STACK, without which stacks would become executable.
    for (kind, at, size, align) in
        [(1, 0, len, 1 << 16), (2, dynamic, len - dynamic, 8), (0x6474_e551, 0, 0, 16)]
    {
        out.put(&[
            (kind, 4),
            (READ_WRITE, 4),
            (at, 8),
            (at, 8),
            (at, 8),
            (size, 8),
            (size, 8),
            (align, 8),
        ]);
    }
    Ok(out.0)
}
