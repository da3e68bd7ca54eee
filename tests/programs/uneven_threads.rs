//! One of two Rust threads has four times the work.

#[inline(never)]
fn forces(turns: u64) -> f64 {
    (0..std::hint::black_box(turns)).fold(0.0, |sum, _| sum * 0.999 + 1.0)
}

fn main() {
    let other = std::thread::spawn(|| forces(400_000_000));
    println!("{}", forces(100_000_000) + other.join().unwrap());
}
