//! What a function's attributes ask of its code.

use rhomb_ir::Words;
use rhomb_target::X86Features;

/// Attributes that ask for code which this back end does not make.
const REFUSED: [&str; 10] = [
    "naked",
    "safestack",
    "shadowcallstack",
    "fn_ret_thunk_extern",
    "\"split-stack\"",
    "\"patchable-function",
    "\"fentry-call\"",
    "\"instrument-function-e",
    "\"function-instrument\"",
    "\"no_caller_saved_registers\"",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protection {
    None,
    /// Only a function with a local whose bounds could be overrun has a canary.
    OfBuffers,
    Always,
}

#[derive(Clone, Debug)]
pub struct Attributes {
    pub features: X86Features,
    pub keeps_frame_pointer: bool,
    pub probes_stack: bool,
    pub allows_tail_calls: bool,
    pub protection: Protection,
    /// The function cannot count on its caller to align the stack.
    pub realigns_stack: bool,
}

impl Attributes {
    /// Fails with what cannot be done.
    pub fn new(words: &Words) -> Result<Self, String> {
        let features = words.value("target-features").unwrap_or_default();
        let is_hardening = |feature: &&str| {
            ["+retpoline", "+lvi-", "+harden-sls", "+seses"].iter().any(|start| feature.starts_with(start))
        };
        let refused = words.iter().find(|word| REFUSED.iter().any(|start| word.starts_with(start)));
        let zeroes = words
            .iter()
            .find(|word| word.starts_with("\"zero-call-used-regs\"") && !word.ends_with("\"skip\""));
        if let Some(word) = refused.or(zeroes).or(features.split(',').find(is_hardening)) {
            return Err(format!("the attribute `{word}`"));
        }
        Ok(Self {
            features: X86Features::new(words.value("target-cpu").unwrap_or_default(), features)
                .ok_or("a target without SSE2")?,
            keeps_frame_pointer: words.value("frame-pointer").is_some_and(|kind| kind != "none"),
            probes_stack: words.value("probe-stack").is_some(),
            allows_tail_calls: words.value("disable-tail-calls") != Some("true"),
            protection: match () {
                _ if words.has("sspreq") => Protection::Always,
                _ if words.has("ssp") || words.has("sspstrong") => Protection::OfBuffers,
                _ => Protection::None,
            },
            realigns_stack: words
                .iter()
                .any(|word| word.starts_with("alignstack") || word == "\"stackrealign\""),
        })
    }
}
