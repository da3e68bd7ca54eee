//! The pace on a simulated disk. The library itself replaces libc's functions, and cannot be linked into a test.

#[path = "../src/pace.rs"]
mod pace;
#[path = "../src/stream.rs"]
mod stream;

use pace::{Pace, Read, Window};

const BYTES: u64 = 64 << 10;

/// Gives a simulated disk 4,000 reads. Returns the windows that were asked for, and the time said to be saved.
fn simulate(offset: fn(u64) -> u64, usual_ns: u64, wide_ns: u64) -> (Vec<Window>, i64) {
    let (mut pace, mut windows, mut saved_ns, mut number) = (Pace::NEW, Vec::new(), 0, 0);
    while number < 4000 {
        let time_ns = if windows.last() == Some(&Window::Wide) { wide_ns } else { usual_ns };
        let next = pace.after(Read { offset: offset(number), bytes: BYTES, time_ns });
        windows.extend(next.window);
        saved_ns += next.judged.map_or(0, |it| it.saved_ns);
        number += 1 + u64::from(next.rest);
    }
    (windows, saved_ns)
}

#[test]
fn a_wide_window_stays_while_it_helps() {
    let (windows, saved_ns) = simulate(|it| it * BYTES, 100_000, 60_000);
    assert_eq!(windows, [Window::Wide]);
    assert!((3000 * 40_000..4000 * 40_000).contains(&saved_ns), "{saved_ns}");
}

#[test]
fn it_is_given_up_if_it_harms_or_the_reads_stop_being_sequential() {
    let (windows, saved_ns) = simulate(|it| it * BYTES, 100_000, 120_000);
    assert!(windows.starts_with(&[Window::Wide, Window::Usual, Window::Wide]) && saved_ns < 0);
    let scattering = |it: u64| if it < 1000 { it * BYTES } else { it * it * BYTES };
    assert_eq!(simulate(scattering, 100_000, 60_000).0, [Window::Wide, Window::Usual]);
}

#[test]
fn reads_from_memory_get_none() {
    assert_eq!(simulate(|it| it * BYTES, 4000, 4000), (vec![], 0));
}

#[test]
fn each_strided_read_is_announced_once() {
    let (mut pace, mut announced, mut judged) = (Pace::NEW, Vec::new(), 0);
    for offset in (0..1000).map(|it| it * 4 * BYTES) {
        let time_ns = if announced.contains(&offset) { 5000 } else { 100_000 };
        let next = pace.after(Read { offset, bytes: BYTES, time_ns });
        announced.extend(next.ahead.map(|it| offset + it * next.stride as u64));
        judged += next.judged.map_or(0, |it| it.reads);
    }
    assert!(announced.windows(2).all(|it| it[1] - it[0] == 4 * BYTES));
    assert!(announced.len() >= 994 && judged == 992, "{} {judged}", announced.len());
}

#[test]
fn records_with_headers_are_sequential_and_one_block_again_is_not() {
    let widens = |reads: &mut dyn Iterator<Item = (u64, u64)>| {
        let mut pace = Pace::NEW;
        reads.take(100).any(|(offset, bytes)| {
            pace.after(Read { offset, bytes, time_ns: 100_000 }).window.is_some()
        })
    };
    let record = |at: u64| [(at * (16 + (1 << 20)), 16), (at * (16 + (1 << 20)) + 16, 1 << 20)];
    assert!(widens(&mut (0..).flat_map(record)));
    assert!(!widens(&mut std::iter::repeat((0, 1 << 20))));
}
