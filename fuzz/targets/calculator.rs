//! A script runs or is refused.
#![no_main]
#![allow(dead_code, reason = "the prompt uses the rest")]

#[path = "../../crates/rhomb/src/sets/calc.rs"]
mod calc;
#[path = "../../crates/rhomb/src/sets/operations.rs"]
mod operations;
#[path = "../../crates/rhomb/src/sets/value.rs"]
mod value;

struct Source {
    text: String,
}

impl Source {
    fn explain(&self, error: impl Into<rhomb_schedule::ScheduleError>) -> anyhow::Error {
        error.into().into()
    }
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    _ = calc::Calculator::new(100_000).run(&Source { text: text.to_owned() }, &mut std::io::sink());
});
