//! A JSCoP file for one nest is imported or refused.
#![no_main]

#[allow(dead_code, reason = "only the import is fuzzed")]
#[path = "../../crates/rhomb/src/jscop.rs"]
mod jscop;

use std::sync::LazyLock;

use rhomb_scop::{Options, Scop};

static NEST: LazyLock<Scop> = LazyLock::new(|| {
    let module = rhomb_ir::Module::parse(include_str!("nest.ll").to_owned()).unwrap();
    let mut func = module.function(module.definitions().next().unwrap()).unwrap();
    rhomb_analysis::Canonicalizer::new(&module).run(&mut func);
    let mut nests = rhomb_scop::detect(&module, &func, &Options::default(), &rhomb_sets::Budget::default());
    nests.remove(0).model.unwrap().1
});

libfuzzer_sys::fuzz_target!(|text: &str| {
    _ = jscop::import(&NEST, text);
});
