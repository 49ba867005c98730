//! What Rhomb needs to know about a CPU: its vector registers and its caches.
//!
//! Everything follows from the names in the IR. The host is never asked.

mod x86;

pub use x86::{VectorLevel, X86Features};

/// Sizes in bytes. `l3` is the share that one core can count on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Caches {
    pub l1: i64,
    pub l2: i64,
    pub l3: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target {
    pub vector_bytes: i64,
    pub vector_registers: i64,
    pub has_fma: bool,
    pub caches: Caches,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Level {
    Sse2,
    Avx,
    /// AVX2 with FMA.
    Avx2,
    Avx512,
}

/// x86 CPUs by LLVM's names, with their vector level and their L1 and L2 caches in KiB.
const X86_CPUS: &[(&[&str], Level, i64, i64)] = &[
    (&["sandybridge", "ivybridge", "corei7-avx", "core-avx-i"], Level::Avx, 32, 256),
    (&["haswell", "broadwell", "skylake", "core-avx2"], Level::Avx2, 32, 256),
    (&["x86-64-v3", "znver1", "znver2", "znver3"], Level::Avx2, 32, 512),
    (
        &["alderlake", "raptorlake", "meteorlake", "arrowlake", "arrowlake-s", "lunarlake", "pantherlake"],
        Level::Avx2,
        48,
        1280,
    ),
    (&["x86-64-v4", "skylake-avx512", "skx", "cascadelake", "cooperlake", "znver4"], Level::Avx512, 32, 1024),
    (&["icelake-client", "rocketlake"], Level::Avx512, 48, 512),
    (&["icelake-server", "tigerlake"], Level::Avx512, 48, 1280),
    (
        &["sapphirerapids", "emeraldrapids", "graniterapids", "graniterapids-d", "diamondrapids"],
        Level::Avx512,
        48,
        2048,
    ),
    (&["znver5"], Level::Avx512, 48, 1024),
];

/// Whether a `target-features` list switches `name` on or off. The last mention counts.
fn feature(features: &str, name: &str) -> Option<bool> {
    features.split(',').rev().find(|entry| entry.get(1..) == Some(name)).map(|entry| entry.starts_with('+'))
}

impl Target {
    /// The target of a function, from its module's triple and its `target-cpu` and `target-features`.
    /// Features overrule the CPU's name. `None` if Rhomb has no code for the architecture. A module that
    /// names no triple is taken for x86-64.
    pub fn new(triple: &str, cpu: &str, features: &str) -> Option<Self> {
        let caches = |l1: i64, l2: i64| Caches { l1: l1 << 10, l2: l2 << 10, l3: 8 << 20 };
        let has = |name: &str| feature(features, name);
        match triple.split('-').next() {
            _ if triple.ends_with("x32") || triple.ends_with("ilp32") => None,
            Some("aarch64" | "arm64") if has("neon") != Some(false) => {
                Some(Self { vector_bytes: 16, vector_registers: 32, has_fma: true, caches: caches(64, 1024) })
            }
            Some("x86_64" | "") if has("sse2") != Some(false) => {
                let &(_, named, l1, l2) = X86_CPUS
                    .iter()
                    .find(|(names, ..)| names.contains(&cpu))
                    .unwrap_or(&(&[], Level::Sse2, 32, 512));
                let enabled = |feature, level| has(feature).unwrap_or(named >= level);
                let avx512 = enabled("avx512f", Level::Avx512);
                let vector_bytes = match () {
                    _ if avx512 && has("evex512") != Some(false) => 64,
                    _ if enabled("avx", Level::Avx) || enabled("avx2", Level::Avx2) => 32,
                    _ => 16,
                };
                let has_fma = avx512 || enabled("fma", Level::Avx2);
                Some(Self {
                    vector_bytes,
                    vector_registers: if avx512 { 32 } else { 16 },
                    has_fma,
                    caches: caches(l1, l2),
                })
            }
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shape(triple: &str, cpu: &str, features: &str) -> Option<(i64, i64, bool)> {
        Target::new(triple, cpu, features)
            .map(|target| (target.vector_bytes, target.vector_registers, target.has_fma))
    }

    #[test]
    fn features_overrule_the_name() {
        const X86: &str = "x86_64-pc-linux-gnu";
        assert_eq!(shape(X86, "x86-64", "+sse2"), Some((16, 16, false)));
        assert_eq!(shape(X86, "x86-64", "+avx,+avx2,+fma"), Some((32, 16, true)));
        assert_eq!(shape(X86, "znver5", ""), Some((64, 32, true)));
        assert_eq!(shape(X86, "znver5", "+avx2,-avx512f"), Some((32, 16, true)));
        assert_eq!(shape(X86, "x86-64", "-sse2"), None);
        assert_eq!(shape("aarch64-unknown-linux-gnu", "generic", "+neon"), Some((16, 32, true)));
        assert_eq!(shape("i686-pc-linux-gnu", "", ""), None);
    }
}
