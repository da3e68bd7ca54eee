//! What an ELF file asks of the dynamic loader, and what it offers.

use std::fs::File;
use std::path::Path;

use object::elf::{PT_INTERP, STB_WEAK};
use object::read::elf::{ElfFile64, ProgramHeader, Sym};
use object::{Endianness, Object, ReadCache};

use crate::SymbolError;

/// A 64-bit ELF file's dealings with the loader.
#[derive(Debug, Default)]
pub struct Linkage {
    /// The loader that it names; `None` for libraries and static programs.
    pub interpreter: Option<String>,
    /// The symbols that it cannot run without.
    pub imports: Vec<String>,
    exports: Vec<String>,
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
        let mut linkage =
            Self { has_symbols: elf.section_by_name(".symtab").is_some(), ..Self::default() };
        if let Some(header) =
            elf.elf_program_headers().iter().find(|header| header.p_type(endian) == PT_INTERP)
        {
            linkage.interpreter = header.interpreter(endian, &cache)?.map(text);
        }
        let table = elf.elf_dynamic_symbol_table();
        for entry in table.iter().skip(1) {
            let name = text(table.symbol_name(endian, entry)?);
            if !entry.is_undefined(endian) {
                linkage.exports.push(name);
            } else if entry.st_bind() != STB_WEAK {
                linkage.imports.push(name);
            }
        }
        Ok(linkage)
    }

    /// Whether it defines a symbol of this name.
    pub fn defines(&self, name: &str) -> bool {
        self.exports.iter().any(|symbol| symbol == name)
    }
}
