//! Allocates through the standard library, in ways that each end in another part of it.
use std::collections::{BTreeMap, HashMap};

/// Hides a value from the optimizer. Debian's rustc is too old for std::hint::black_box.
fn black_box<T>(value: T) -> T {
    let copy = unsafe { std::ptr::read_volatile(&value) };

    std::mem::forget(value);
    copy
}

trait Stock {
    fn stock(&mut self);
}

impl Stock for Vec<u16> {
    #[inline(never)]
    fn stock(&mut self) {
        self.resize(900, 1);
    }
}

#[inline(never)]
fn by_hashing() {
    let mut map = HashMap::new();
    for key in 0..1000u64 {
        map.insert(key, key);
    }
    black_box(map);
}

#[inline(never)]
fn by_sorting() {
    let mut map = BTreeMap::new();
    for key in 0..100u32 {
        map.insert(key, key);
    }
    black_box(map);
}

#[inline(never)]
fn by_collecting() {
    black_box((0..3000u32).filter(|n| n % 3 == 0).collect::<Vec<_>>());
}

#[inline(never)]
fn by_cloning(bytes: &Vec<u8>) {
    black_box(bytes.clone());
}

#[inline(never)]
fn by_formatting() {
    black_box(format!("{:>500}", black_box(7)));
}

fn main() {
    let mut shelf = Vec::new();

    by_hashing();
    by_sorting();
    by_collecting();
    by_cloning(black_box(&vec![0; 7777]));
    by_formatting();
    shelf.stock();
    black_box(shelf);
}
