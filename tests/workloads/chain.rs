// Spends the given seconds in a known chain of calls, on a thread of its own.
use std::time::Instant;

#[inline(never)]
fn level4(n: u64) -> u64 {
    (0..n).fold(1, |x, i| (x * 31 + i) % 1000003)
}

#[inline(never)]
fn level3(n: u64) -> u64 {
    level4(n) + 1
}

#[inline(never)]
fn level2(n: u64) -> u64 {
    level3(n) + 1
}

#[inline(never)]
fn level1(n: u64) -> u64 {
    level2(n) + 1
}

fn main() {
    let seconds: f64 = std::env::args().last().unwrap().parse().unwrap();
    let work = move || {
        let (start, mut x) = (Instant::now(), 0);
        while start.elapsed().as_secs_f64() < seconds {
            x = level1(300000 + x % 2);
        }
        x
    };
    std::thread::spawn(work).join().unwrap();
}
