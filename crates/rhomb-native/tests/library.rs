//! The back end as a library: programs in memory, and input that is damaged.

#![cfg(all(target_arch = "x86_64", target_os = "linux"))]
#![allow(unsafe_code, reason = "these tests run the code that they compile")]

use std::mem::transmute;

use fastrand::Rng;
use rhomb_ir::Module;
use rhomb_native::{Options, Program, Tier, compile};

const SAMPLE: &str = include_str!("sample.ll");

#[test]
fn a_program_in_memory_has_data_constructors_and_thread_locals() {
    for tier in [Tier::O0, Tier::O2] {
        let mut last_word = 0i64;
        // SAFETY: the functions have these types, and are not used after the program is dropped.
        unsafe {
            let program =
                Program::load(&Module::parse(SAMPLE).unwrap(), &Options { tier, ..Options::default() })
                    .unwrap();
            let next: extern "C" fn() -> i64 = transmute(program.address("next").unwrap());
            let mixed: extern "C" fn(i32, f64) -> f64 = transmute(program.address("mixed").unwrap());
            assert_eq!([next(), next(), std::thread::spawn(move || next()).join().unwrap()], [107, 108, 107]);
            assert_eq!([0, 1, 2, 9].map(|case| mixed(case, 8.0)), [3.0, 36.0, 21.0, -8.0]);
            assert_eq!(program.address("absent"), None);
            program.address("farewell").unwrap().cast::<*mut i64>().cast_mut().write(&raw mut last_word);
        }
        assert_eq!(last_word, 100, "the destructor has run");
    }
}

/// Swaps, drops and repeats the words and lines of a valid module.
#[test]
fn damaged_ir_compiles_or_fails_and_never_panics() {
    let (mut rng, mut outcomes) = (Rng::with_seed(7), [0; 2]);
    for round in 0..6000 {
        let mut pieces: Vec<&str> =
            SAMPLE.split_inclusive(if round % 3 == 0 { &['\n'][..] } else { &[' ', '\n'][..] }).collect();
        let from = rng.usize(..pieces.len());
        // A word is replaced by one that starts alike, which often still parses.
        let alike: Vec<usize> =
            (0..pieces.len()).filter(|&k| pieces[k].get(..1) == pieces[from].get(..1)).collect();
        pieces[from] = if rng.u8(..5) == 0 { "" } else { pieces[alike[rng.usize(..alike.len())]] };
        let Ok(module) = Module::parse(pieces.concat()) else { continue };
        let options = Options { tier: if rng.bool() { Tier::O0 } else { Tier::O2 }, ..Options::default() };
        let outcome = std::panic::catch_unwind(|| compile(&module, &options).is_ok());
        outcomes[usize::from(outcome.unwrap_or_else(|_| panic!("round {round}:\n{}", module.text())))] += 1;
    }
    assert!(outcomes.iter().all(|&count| count > 500), "{outcomes:?}");
}
