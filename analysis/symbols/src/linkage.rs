//! What an ELF file asks of the dynamic loader, and what it offers.

use std::fs::File;
use std::path::Path;

use object::elf::{PT_INTERP, STB_WEAK};
use object::read::elf::{ElfFile64, ProgramHeader, Sym};
use object::{Endianness, Object, ReadCache};

use crate::SymbolError;

/// A dynamic symbol.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Symbol {
    /// Its name.
    pub name: String,
    /// Its version, or empty.
    pub version: String,
}

/// A 64-bit ELF file's dealings with the loader.
#[derive(Debug, Default)]
pub struct Linkage {
    /// The loader that it names; `None` for libraries and static programs.
    pub interpreter: Option<String>,
    /// The symbols that it cannot run without, each with the library that its version names.
    pub imports: Vec<(Symbol, Option<String>)>,
    /// The symbols that it defines, each with whether new programs link to that version.
    pub exports: Vec<(Symbol, bool)>,
    /// Whether it has line tables, or names a separate debug file.
    pub has_lines: bool,
    /// Whether it has a symbol table.
    pub has_symbols: bool,
}

impl Linkage {
    /// Reads a file's headers and dynamic symbols.
    pub fn read(path: &Path) -> Result<Self, SymbolError> {
        let cache = ReadCache::new(File::open(path)?);
        let elf = ElfFile64::<Endianness, _>::parse(&cache)?;
        let endian = elf.endian();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let has_section = |name| elf.section_by_name(name).is_some();
        let mut linkage = Self {
            has_lines: has_section(".debug_line") || has_section(".gnu_debuglink"),
            has_symbols: has_section(".symtab"),
            ..Self::default()
        };
        if let Some(header) =
            elf.elf_program_headers().iter().find(|header| header.p_type(endian) == PT_INTERP)
        {
            linkage.interpreter = header.interpreter(endian, &cache)?.map(text);
        }
        let versions = elf.elf_section_table().versions(endian, &cache)?.unwrap_or_default();
        let table = elf.elf_dynamic_symbol_table();
        for (index, entry) in table.enumerate().skip(1) {
            let versym = versions.version_index(endian, index);
            let version = versions.version(versym.index())?;
            let symbol = Symbol {
                name: text(table.symbol_name(endian, entry)?),
                version: version.map(|version| text(version.name())).unwrap_or_default(),
            };
            if !entry.is_undefined(endian) {
                linkage.exports.push((symbol, !versym.is_hidden()));
            } else if entry.st_bind() != STB_WEAK {
                linkage
                    .imports
                    .push((symbol, version.and_then(|version| version.file()).map(text)));
            }
        }
        Ok(linkage)
    }

    /// Whether it defines a symbol of this name.
    pub fn defines(&self, name: &str) -> bool {
        self.exports.iter().any(|(symbol, _)| symbol.name == name)
    }
}
