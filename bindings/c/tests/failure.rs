//! A panic while recording stops measurement with one warning, and the process goes on.

use std::process::Command;

use laggard_dump::Run;
use laggard_dump::tables::{PROCESSES, PROFILE, WARNINGS};
use laggard_probe::{is_enabled, with_thread};

const NAME: &str = "a_panic_stops_only_the_measurement";

/// What the library's entry points do, with a fault planted in the third.
fn application() {
    std::panic::set_hook(Box::new(laggard_probe::note_panic));
    assert!(laggard_collector::start());
    for call in 0..10 {
        with_thread(|thread| {
            assert_ne!(call, 2);
            thread.begin(b"step");
            thread.end(b"step");
        });
    }
    assert!(!is_enabled());
    laggard_collector::flush();
    laggard_collector::finish();
    std::process::exit(42);
}

#[test]
fn a_panic_stops_only_the_measurement() {
    if std::env::var_os("IS_APPLICATION").is_some() {
        return application();
    }
    let directory = tempfile::tempdir().unwrap();
    let ended = Command::new(std::env::current_exe().unwrap())
        .args([NAME, "--exact"])
        .envs([("IS_APPLICATION", "1"), ("LAGGARD", "1")])
        .env("LAGGARD_OUTPUT", directory.path())
        .output()
        .unwrap();
    let stderr = String::from_utf8(ended.stderr).unwrap();
    assert_eq!(ended.status.code(), Some(42), "{stderr}");
    assert_eq!(stderr.matches("internal error at bindings/c/tests/failure.rs:").count(), 1);

    let run = Run::open(directory.path()).unwrap();
    let process = &run.processes()[0];
    assert!(!run.read(&PROCESSES, process).unwrap()[0].complete);
    assert!(run.read(&WARNINGS, process).unwrap()[0].text.contains("internal error"));
    assert_eq!(run.read(&PROFILE, process).unwrap()[0].count, 2);
}
