//! Fuzz targets, of which `FUZZ_TARGET` chooses one. `fuzz/run` builds and runs them.
//!
//! Any input may be refused. None may panic, overflow, hang or exhaust memory. The working
//! directory holds the stored runs, which targets change and put back.
#![cfg_attr(feature = "libfuzzer", no_main)]

mod cells;
mod logs;
mod runs;
mod texts;

fn fuzz(input: &[u8]) {
    match std::env::var("FUZZ_TARGET").as_deref() {
        Ok("bytes") => runs::bytes(input),
        Ok("cells") => cells::cells(input),
        Ok("darshan") => logs::darshan(input),
        Ok("settings") => texts::settings(input),
        Ok("system") => texts::system(input),
        Ok("program") => texts::program(input),
        other => panic!("FUZZ_TARGET names no target: {other:?}"),
    }
}

// libFuzzer's own hook would abort on the panics of Arrow's decoder, which the reader catches.
#[cfg(feature = "libfuzzer")]
libfuzzer_sys::fuzz_target!(init: drop(std::panic::take_hook()), |input: &[u8]| fuzz(input));

#[cfg(not(feature = "libfuzzer"))]
fn main() -> std::io::Result<()> {
    std::env::args_os().skip(1).try_for_each(|path| std::fs::read(path).map(|input| fuzz(&input)))
}
