//! Schedule trees, schedule constraints and accesses are read or refused.
#![no_main]

use rhomb_schedule::{Accesses, Constraints, Schedule};

libfuzzer_sys::fuzz_target!(|text: &str| {
    _ = text.parse::<Schedule>().map(|schedule| schedule.to_string());
    _ = (text.parse::<Constraints>(), text.parse::<Accesses>());
});
