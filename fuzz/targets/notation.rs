//! isl's notation is refused, or else can be printed.
#![no_main]

use rhomb_sets::{Budget, Object};

libfuzzer_sys::fuzz_target!(|text: &str| {
    _ = Object::read(text, &Budget::new(100_000)).map(|object| object.to_string());
});
