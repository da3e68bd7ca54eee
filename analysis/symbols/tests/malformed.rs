//! Programs that no linker would write.

use std::path::Path;
use std::time::{Duration, SystemTime};

use laggard_symbols::Binary;

#[test]
fn a_segment_may_reach_past_the_last_address() {
    // An x86-64 header, and one loadable segment.
    let mut elf = [0; 120];
    let mut put = |at: usize, bytes: &[u8]| elf[at..at + bytes.len()].copy_from_slice(bytes);
    put(0, b"\x7fELF\x02\x01\x01");
    put(16, &[3, 0, 62, 0, 1]);
    put(32, &[64]);
    put(52, &[64, 0, 56, 0, 1]);
    put(64, &[1]);
    put(80, &[0xff; 8]);
    put(96, &[120]);
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("past-the-end");
    std::fs::write(&path, elf).unwrap();

    let binary = Binary::open(&path, None, SystemTime::now() + Duration::from_secs(60)).unwrap();
    assert_eq!(binary.locate(u64::MAX).function, None);
}
