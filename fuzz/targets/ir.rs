//! IR is refused, or else can be analysed and printed.
#![no_main]

use rhomb_analysis::gpu::{Device, Kernel, Precision};
use rhomb_ir::{Module, verify};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(module) = Module::parse(text.to_owned()) else { return };
    for func in module.definitions().filter_map(|id| module.function(id).ok()).filter(|func| verify(func).is_ok()) {
        module.show_function(&func);
        Device::of(&module).map(|device| Kernel::new(&device, &func, Precision::Full).divergent_barriers());
    }
});
