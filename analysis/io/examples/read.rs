//! Reads the Darshan logs that it is given, and prints how many records they have.

use laggard_io::darshan;

fn main() -> anyhow::Result<()> {
    let mut records = 0;
    for path in std::env::args_os().skip(1) {
        records += darshan::read(path.as_ref(), darshan::MOST_BYTES)?.records.len();
    }
    println!("{records}");
    Ok(())
}
