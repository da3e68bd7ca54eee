//! A module's variables, streamed from its ELF symbol table, which may be far larger than our budget.

use std::ffi::CStr;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;

use laggard_locality::Block;
use laggard_record::Module;

/// Only the largest are kept.
const MAX_VARIABLES: usize = 2048;
const MAX_NAME: usize = 256;
const SHT_SYMTAB: u64 = 2;
const SHT_DYNSYM: u64 = 11;
const STT_OBJECT: u8 = 1;
const SECTION: usize = 64;
const SYMBOL: usize = 24;

fn number(bytes: &[u8], at: usize, width: usize) -> u64 {
    bytes[at..at + width].iter().rfold(0, |sum, &byte| sum << 8 | u64::from(byte))
}

pub(crate) fn variables(module: &Module) -> io::Result<Vec<Block>> {
    let path = if module.path.is_empty() { "/proc/thread-self/exe" } else { &module.path };
    let file = File::open(path)?;
    let mut header = [0; 64];
    file.read_exact_at(&mut header, 0)?;
    if !header.starts_with(b"\x7fELF\x02\x01") {
        return Ok(Vec::new());
    }
    let mut sections = vec![0; number(&header, 60, 2) as usize * SECTION];
    file.read_exact_at(&mut sections, number(&header, 40, 8))?;
    let of_type = |wanted| sections.chunks(SECTION).find(|it| number(it, 4, 4) == wanted);
    let Some((table, names)) = of_type(SHT_SYMTAB).or(of_type(SHT_DYNSYM)).and_then(|table| {
        Some((table, sections.chunks(SECTION).nth(number(table, 40, 4) as usize)?))
    }) else {
        return Ok(Vec::new());
    };

    let mut reader = BufReader::with_capacity(64 << 10, &file);
    reader.seek(SeekFrom::Start(number(table, 24, 8)))?;
    let mut found: Vec<(u64, u64, u64)> = Vec::new();
    let keep_largest = |found: &mut Vec<_>| {
        found.sort_unstable_by(|a: &(u64, u64, u64), b| b.cmp(a));
        found.truncate(MAX_VARIABLES);
    };
    for _ in 0..number(table, 32, 8) / SYMBOL as u64 {
        let mut symbol = [0; SYMBOL];
        reader.read_exact(&mut symbol)?;
        if symbol[4] & 0xf == STT_OBJECT && number(&symbol, 6, 2) != 0 {
            found.push((number(&symbol, 16, 8), number(&symbol, 8, 8), number(&symbol, 0, 4)));
            if found.len() == 2 * MAX_VARIABLES {
                keep_largest(&mut found);
            }
        }
    }
    keep_largest(&mut found);
    // Where symbols overlap, the last to be announced holds.
    let blocks = found.into_iter().rev().map(|(bytes, address, name_at)| {
        let mut name = [0; MAX_NAME + 1];
        file.read_at(&mut name[..MAX_NAME], number(names, 24, 8).saturating_add(name_at))?;
        let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy();
        let start = address.wrapping_add(module.bias);
        Ok(Block { start, bytes, name: Some(name.into()), ..Block::default() })
    });
    blocks.collect()
}
