//! One module's symbols and debug information.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::fmt::Write;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use addr2line::Loader;
use object::{Architecture, Object, ObjectSegment, ObjectSymbol, ReadCache, SymbolKind};
use std::os::unix::fs::FileExt;

use crate::calls::{Call, addresses_taken, calls};
use crate::demangle::{function_name, is_outlined, is_outlined_by_gcc};

/// Longer functions are not decoded.
const MAX_FUNCTION_BYTES: u64 = 16 << 20;

/// How far back the code of one source line is followed.
const MAX_LINE_BYTES: usize = 128;

/// Why a module gives no source locations.
#[derive(Debug, thiserror::Error)]
pub enum SymbolError {
    /// The system refused.
    #[error("it cannot be read: {0}")]
    Io(#[from] std::io::Error),
    /// The file is not ELF, or its debug information is broken.
    #[error("it cannot be parsed: {0}")]
    Format(String),
    /// The file is not the one that ran.
    #[error("it has been rebuilt since the run")]
    Rebuilt,
}

impl From<object::Error> for SymbolError {
    fn from(error: object::Error) -> Self {
        Self::Format(error.to_string())
    }
}

/// Where a construct is in the source, as far as is known.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Location {
    /// The demangled function.
    pub function: Option<String>,
    /// The source file.
    pub file: Option<String>,
    /// The line.
    pub line: Option<u32>,
    /// The address of the construct's outlined body.
    pub body: Option<u64>,
}

pub(crate) struct Function {
    start: u64,
    size: u64,
    symbol: String,
}

/// An executable or library, ready for look-ups.
pub struct Binary {
    file: File,
    /// With the time at which it was written.
    debug_file: (PathBuf, SystemTime),
    /// Reading it may take a tenth of a second, if it is compressed.
    debug: OnceCell<Result<Loader, String>>,
    /// In order of address.
    functions: Vec<Function>,
    /// Each segment's addresses and file offset; empty if we cannot decode this architecture.
    segments: Vec<(std::ops::Range<u64>, u64)>,
    /// For each address that some function takes, the index of one that does.
    users: OnceCell<HashMap<u64, usize>>,
    /// A job's processes mostly ask about the same addresses.
    pub(crate) spins: RefCell<HashMap<u64, bool>>,
}

impl Binary {
    /// Opens the module that had `build_id` when it ran. One without an id must be no newer than
    /// `ran_at`.
    pub fn open(
        path: &Path,
        build_id: Option<&str>,
        ran_at: SystemTime,
    ) -> Result<Self, SymbolError> {
        let binary = Self::open_lazily(path, build_id, ran_at)?;
        binary.debug().map_err(|why| SymbolError::Format(why.clone()))?;
        Ok(binary)
    }

    /// The same, but it reads the debug information only when that is needed, and does without if it is broken.
    pub fn open_lazily(
        path: &Path,
        build_id: Option<&str>,
        ran_at: SystemTime,
    ) -> Result<Self, SymbolError> {
        let file = open_regular(path)?;
        let cache = ReadCache::new(&file);
        let elf = object::File::parse(&cache)?;
        let found_id = elf.build_id()?.map(hex);
        if found_id.as_deref() != build_id
            || (build_id.is_none() && file.metadata()?.modified()? > ran_at)
        {
            return Err(SymbolError::Rebuilt);
        }
        let link = elf.gnu_debuglink()?.map(|(name, _)| String::from_utf8_lossy(name).into_owned());
        let debug_path =
            separate_debug_file(path, build_id, link).unwrap_or_else(|| path.to_owned());
        let debug_file = (debug_path.clone(), debug_path.metadata()?.modified()?);
        let debug_cache = ReadCache::new(File::open(&debug_path)?);
        let debug_elf = object::File::parse(&debug_cache)?;

        let mut functions = functions(debug_elf.symbols());
        functions.extend(self::functions(elf.dynamic_symbols()));
        functions.sort_by_key(|function| function.start);
        functions.dedup_by_key(|function| function.start);
        let segments = (elf.segments().filter(|_| elf.architecture() == Architecture::X86_64))
            .map(|segment| {
                (
                    segment.address()..segment.address().saturating_add(segment.file_range().1),
                    segment.file_range().0,
                )
            })
            .collect();
        let (debug, users, spins) = Default::default();
        Ok(Self { file: file.try_clone()?, debug_file, debug, functions, segments, users, spins })
    }

    fn debug(&self) -> Result<&Loader, &String> {
        let (path, written) = &self.debug_file;
        let load =
            || match path.metadata().and_then(|it| it.modified()).is_ok_and(|it| it == *written) {
                true => Loader::new(path).map_err(|why| why.to_string()),
                false => Err(SymbolError::Rebuilt.to_string()),
            };
        self.debug.get_or_init(load).as_ref()
    }

    /// Opens a file as it is now.
    pub fn open_current(path: &Path) -> Result<Self, SymbolError> {
        let cache = ReadCache::new(open_regular(path)?);
        let build_id = object::File::parse(&cache)?.build_id()?.map(hex);
        let modified = path.metadata()?.modified()?;
        Self::open(path, build_id.as_deref(), modified)
    }

    /// The share of its functions that have a line, going by a few hundred of them.
    pub fn share_with_lines(&self) -> f64 {
        const SAMPLE: usize = 256;
        let own = self.functions.iter().filter(|it| it.symbol != "_start");
        let has_line = |it: &Function| self.source_of(it.start).line.is_some();
        let sample: Vec<bool> =
            own.step_by(self.functions.len() / SAMPLE + 1).map(has_line).collect();
        sample.iter().filter(|has| **has).count() as f64 / sample.len().max(1) as f64
    }

    /// Locates the construct whose call into the runtime returns to `return_address`, or whose
    /// outlined body starts just before that.
    pub fn locate(&self, return_address: u64) -> Location {
        let inside = return_address.saturating_sub(1);
        if let Some(body) = self.function_at(inside).filter(|it| it.start == inside) {
            let function = function_name(&body.symbol);
            return Location { function, body: Some(inside), ..self.pragma_of(body) };
        }
        if let Some(function) =
            self.function_at(inside).is_none().then(|| self.user_of(inside)).flatten()
        {
            let function = function_name(&function.symbol);
            return Location { function, body: Some(inside), ..Location::default() };
        }
        let Some(mut call) =
            self.calls_around(inside).into_iter().find(|call| call.next == return_address)
        else {
            return self.source_of(inside);
        };
        // A call to one of the program's own functions means that this jumped to the runtime.
        for _ in 0..8 {
            let Some(callee) = call.target.and_then(|target| self.own_function_at(target)) else {
                break;
            };
            let tails: Vec<Call> =
                self.calls_around(callee.start).into_iter().filter(|call| call.is_tail).collect();
            let forks: Vec<Call> =
                tails.iter().copied().filter(|tail| tail.body.is_some()).collect();
            match (&tails[..], &forks[..]) {
                ([only], _) | (_, [only]) => call = *only,
                _ => {
                    return Location {
                        function: function_name(&callee.symbol),
                        ..Location::default()
                    };
                }
            }
        }
        let body = call.body.and_then(|body| self.function_at(body));
        match body.filter(|body| is_outlined_by_gcc(&body.symbol)) {
            Some(body) => Location {
                function: function_name(&body.symbol),
                body: call.body,
                ..self.pragma_of(body)
            },
            None => Location { body: call.body, ..self.source_of(call.address) },
        }
    }

    /// For the call that starts a loop. GCC can place that in a helper that was inlined to give the loop's bound.
    /// A function that holds the loop also has its later calls into the runtime. `None` unless it is in a helper.
    pub fn outside_helpers(&self, return_address: u64) -> Option<Location> {
        let inside = return_address.checked_sub(1)?;
        let frames = self.frames(inside);
        let calls = (frames.len() > 1).then(|| self.calls_around(inside))?;
        let later = calls.iter().filter(|call| call.address >= return_address);
        let later: Vec<_> = later.map(|call| self.frames(call.address)).collect();
        let holds_loop = |depth: usize| {
            let (own, callers) = (&frames[depth], &frames[depth + 1..]);
            let mut inner = later.iter().filter_map(|it| it.strip_suffix(callers)?.last());
            later.is_empty() || inner.any(|it| it.function == own.function)
        };
        let helper = (0..frames.len() - 1).take_while(|&depth| !holds_loop(depth)).last()?;
        self.frames_or_symbol(inside).into_iter().nth(helper + 1)
    }

    /// Locates an instruction. Code inlined from a system header counts as the line that called it.
    pub fn instruction(&self, address: u64) -> Location {
        let is_own = |frame: &&Location| {
            frame
                .file
                .as_ref()
                .is_some_and(|file| !file.contains("/include/c++/") && !file.starts_with("/usr/"))
        };
        let frames = self.frames(address);
        let frame = frames.iter().find(is_own).or(frames.last()).cloned().unwrap_or_default();
        let symbol = frame.function.as_deref().or(self.function_at(address).map(|it| &*it.symbol));
        Location { function: symbol.and_then(function_name), ..frame }
    }

    /// The function that holds an instruction, and then each that is inlined there and is no
    /// library's.
    pub fn inlined_at(&self, address: u64) -> Vec<Location> {
        let mut frames = self.frames_or_symbol(address).into_iter().rev().peekable();
        let is_own = |it: &Location| {
            !it.is_library()
                && !it.file.as_ref().is_some_and(|file| {
                    file.starts_with("/usr/include/") || file.starts_with("/usr/lib/")
                })
        };
        let mut outermost = frames.next().unwrap_or_default();
        // Older Clang names a parallel region's body after nothing, and wraps it in another.
        if let Some(body) = self.function_at(address).filter(|_| outermost.function.is_none()) {
            outermost = frames.next_if(|it| it.function.is_none()).unwrap_or(outermost);
            let line = self.outermost(body.start).line;
            let sort =
                if body.symbol.contains("omp_task_entry") { "task" } else { "parallel region" };
            outermost.function = line.map(|line| format!("({sort} of line {line})"));
        }
        [outermost].into_iter().chain(frames.filter(is_own)).collect()
    }

    fn function_at(&self, address: u64) -> Option<&Function> {
        let after = self.functions.partition_point(|function| function.start <= address);
        self.functions[..after].last().filter(|function| address - function.start < function.size)
    }

    /// A stripped library has no name for an outlined body, but may export the function that takes
    /// its address.
    fn user_of(&self, body: u64) -> Option<&Function> {
        let users = self.users.get_or_init(|| {
            let taken = self.functions.iter().enumerate().flat_map(|(index, function)| {
                let code = self.code(function).unwrap_or_default();
                addresses_taken(&code, function.start)
                    .into_iter()
                    .map(move |address| (address, index))
            });
            taken.collect()
        });
        users.get(&body).map(|&index| &self.functions[index])
    }

    /// The function that starts at `address`, unless it is part of a statically linked runtime.
    pub(crate) fn own_function_at(&self, address: u64) -> Option<&Function> {
        let is_runtime = |symbol: &str| {
            ["__kmp", "GOMP_", "omp_"].iter().any(|prefix| symbol.starts_with(prefix))
        };
        self.function_at(address)
            .filter(|function| function.start == address && !is_runtime(&function.symbol))
    }

    fn code(&self, function: &Function) -> Option<Vec<u8>> {
        self.code_at(function.start, Some(function.size).filter(|&it| it < MAX_FUNCTION_BYTES)?)
    }

    pub(crate) fn code_at(&self, start: u64, size: u64) -> Option<Vec<u8>> {
        let (range, offset) = self.segments.iter().find(|(range, _)| range.contains(&start))?;
        let mut code = vec![0; size as usize];
        let at = offset.checked_add(start - range.start)?;
        self.file.read_exact_at(&mut code, at).ok().map(|()| code)
    }

    pub(crate) fn own_code(&self, start: u64) -> Option<Vec<u8>> {
        self.code(self.own_function_at(start)?)
    }

    fn calls_around(&self, address: u64) -> Vec<Call> {
        let decode = || {
            let function = self.function_at(address)?;
            let code = self.code(function)?;
            let is_body = |at| {
                self.function_at(at)
                    .is_some_and(|found| found.start == at && is_outlined(&found.symbol))
            };
            Some(calls(&code, function.start, is_body))
        };
        decode().unwrap_or_default()
    }

    /// The frames at an address, innermost inlined one first.
    fn frames(&self, address: u64) -> Vec<Location> {
        let mut found = Vec::new();
        let Ok(Ok(mut frames)) = self.debug().map(|it| it.find_frames(address)) else {
            return found;
        };
        while let Ok(Some(frame)) = frames.next() {
            let symbol =
                frame.function.and_then(|function| Some(function.raw_name().ok()?.into_owned()));
            let (file, line) =
                frame.location.map_or((None, None), |at| (at.file.map(str::to_owned), at.line));
            found.push(Location {
                function: symbol,
                file,
                line: line.filter(|&line| line > 0),
                body: None,
            });
        }
        found
    }

    /// Locates any instruction.
    pub fn source_of(&self, address: u64) -> Location {
        let frames = self.frames(address);
        let frame =
            self.call_before(address, &frames).or(frames.into_iter().next()).unwrap_or_default();
        let symbol =
            frame.function.as_deref().or(self.function_at(address).map(|found| &*found.symbol));
        Location { function: symbol.and_then(function_name), ..frame }
    }

    /// The innermost function at a call that is not a library's, counting those that are inlined.
    pub fn own_caller(&self, return_address: u64) -> Option<Location> {
        let frames = self.frames_or_symbol(return_address.saturating_sub(1));
        frames.into_iter().find(|frame| !frame.is_library())
    }

    /// As [`frames`](Self::frames), demangled. There is one even without debug information.
    fn frames_or_symbol(&self, inside: u64) -> Vec<Location> {
        let mut frames = self.frames(inside);
        if frames.is_empty() {
            frames.push(Location::default());
        }
        if let (Some(outermost), Some(found)) = (frames.last_mut(), self.function_at(inside)) {
            outermost.function = Some(found.symbol.clone());
        }
        let named = |frame: Location| Location {
            function: frame.function.as_deref().and_then(function_name),
            ..frame
        };
        frames.into_iter().map(named).collect()
    }

    /// GCC gives some calls into the runtime no line, so they keep that of the code before them. If
    /// that was an inlined function's, this is where the function was called, which is nearer.
    fn call_before(&self, address: u64, frames: &[Location]) -> Option<Location> {
        let (here, start) = (frames.first()?, self.function_at(address)?.start);
        let has_same_line = |before: &Vec<Location>| {
            before.first().is_some_and(|it| (&it.file, it.line) == (&here.file, here.line))
        };
        let earlier = (start..address).rev().take(MAX_LINE_BYTES).map(|at| self.frames(at));
        let inlined =
            earlier.take_while(has_same_line).find(|before| before.len() > frames.len())?;
        inlined.into_iter().nth_back(frames.len() - 1).filter(|call| call.function == here.function)
    }

    /// The first instruction of a body that GCC outlined has the line of the pragma, unless it was
    /// inlined from a call in the body. Then the pragma's is the least line that the body has.
    fn pragma_of(&self, body: &Function) -> Location {
        let first = self.outermost(body.start);
        if self.frames(body.start).len() < 2 {
            return first;
        }
        let end = body.start.saturating_add(body.size);
        let rows = self.debug().ok().and_then(|it| it.find_location_range(body.start, end).ok());
        let places = rows.into_iter().flatten().map(|(at, ..)| self.outermost(at.max(body.start)));
        let line = places.filter(|it| it.file == first.file).filter_map(|it| it.line).min();
        Location { line: line.or(first.line), ..first }
    }

    fn outermost(&self, address: u64) -> Location {
        self.frames(address).pop().unwrap_or_default()
    }
}

fn functions<'a>(symbols: impl Iterator<Item = impl ObjectSymbol<'a>>) -> Vec<Function> {
    (symbols.filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.size() > 0))
        .filter_map(|symbol| {
            Some(Function {
                start: symbol.address(),
                size: symbol.size(),
                symbol: symbol.name().ok()?.into(),
            })
        })
        .collect()
}

/// A run names the path, and opening a FIFO or a device could wait, or act.
fn open_regular(path: &Path) -> std::io::Result<File> {
    match path.metadata()?.is_file() {
        true => File::open(path),
        false => Err(std::io::Error::other("it is not a regular file")),
    }
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().fold(String::new(), |mut text, byte| {
        let _ = write!(text, "{byte:02x}");
        text
    })
}

/// A debug file with the same build id, in the places where GDB looks.
fn separate_debug_file(
    path: &Path,
    build_id: Option<&str>,
    link: Option<String>,
) -> Option<PathBuf> {
    let (head, tail) = build_id?.split_at_checked(2)?;
    let by_id = PathBuf::from(format!("/usr/lib/debug/.build-id/{head}/{tail}.debug"));
    let by_link = link
        .into_iter()
        .flat_map(|name| [path.with_file_name(&name), path.with_file_name(".debug").join(name)]);
    by_link.chain([by_id]).find(|candidate| {
        let id = || {
            Some(hex(object::File::parse(&ReadCache::new(open_regular(candidate).ok()?))
                .ok()?
                .build_id()
                .ok()??))
        };
        id().as_deref() == build_id
    })
}
