//! The x86 instructions that a function may use.

use crate::{Level, X86_CPUS, feature};

/// Each level includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum VectorLevel {
    Sse2,
    /// SSSE3, SSE4.1 and SSE4.2.
    Sse4,
    Avx,
    Avx2,
    /// AVX-512 F, VL, BW and DQ.
    Avx512,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct X86Features {
    pub level: VectorLevel,
    /// The size of the widest registers, in which the ABI passes vectors even where `level` cannot compute.
    pub register_bytes: u8,
    pub fma: bool,
    pub bmi: bool,
    pub bmi2: bool,
    pub lzcnt: bool,
    pub popcnt: bool,
    pub cx16: bool,
}

/// The CPUs that have SSE4.2 and no AVX.
const SSE4_CPUS: [&str; 8] =
    ["x86-64-v2", "nehalem", "corei7", "westmere", "silvermont", "goldmont", "goldmont-plus", "tremont"];

impl X86Features {
    /// From a function's `target-cpu` and `target-features`, which overrule the name. A feature that is
    /// switched on brings those that it builds on. `None` without SSE2.
    pub fn new(cpu: &str, features: &str) -> Option<Self> {
        let named = match X86_CPUS.iter().find(|(names, ..)| names.contains(&cpu)).map(|row| row.1) {
            Some(Level::Avx512) => VectorLevel::Avx512,
            Some(Level::Avx2) => VectorLevel::Avx2,
            Some(Level::Avx) => VectorLevel::Avx,
            _ if SSE4_CPUS.contains(&cpu) => VectorLevel::Sse4,
            _ => VectorLevel::Sse2,
        };
        let has = |name, level| feature(features, name).unwrap_or(named >= level);
        let is_off = |names: &[&str]| names.iter().any(|name| feature(features, name) == Some(false));
        if is_off(&["sse", "sse2"]) || feature(features, "soft-float") == Some(true) {
            return None;
        }
        let avx512f = has("avx512f", VectorLevel::Avx512);
        let avx512 = ["avx512vl", "avx512bw", "avx512dq"].iter().all(|name| has(name, VectorLevel::Avx512));
        let fma = avx512f || has("fma", VectorLevel::Avx2);
        let level = match () {
            _ if is_off(&["ssse3", "sse4.1", "sse4.2"]) => VectorLevel::Sse2,
            _ if avx512 && !is_off(&["avx", "avx2", "avx512f"]) => VectorLevel::Avx512,
            _ if (avx512f || has("avx2", VectorLevel::Avx2)) && !is_off(&["avx", "avx2"]) => {
                VectorLevel::Avx2
            }
            _ if (fma || has("avx", VectorLevel::Avx)) && !is_off(&["avx"]) => VectorLevel::Avx,
            _ if has("sse4.2", VectorLevel::Sse4) => VectorLevel::Sse4,
            _ => VectorLevel::Sse2,
        };
        Some(Self {
            level,
            register_bytes: match level {
                VectorLevel::Avx2 | VectorLevel::Avx512 if avx512f => 64,
                _ if level >= VectorLevel::Avx => 32,
                _ => 16,
            },
            fma: fma && level >= VectorLevel::Avx,
            bmi: has("bmi", VectorLevel::Avx2),
            bmi2: has("bmi2", VectorLevel::Avx2),
            lzcnt: has("lzcnt", VectorLevel::Avx2),
            popcnt: has("popcnt", VectorLevel::Sse4),
            cx16: has("cx16", VectorLevel::Sse4),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn levels_follow_names_and_features() {
        let level = |cpu, features| X86Features::new(cpu, features).map(|all| (all.level, all.fma));
        assert_eq!(level("x86-64", "+sse2"), Some((VectorLevel::Sse2, false)));
        assert_eq!(level("x86-64-v2", ""), Some((VectorLevel::Sse4, false)));
        assert_eq!(level("x86-64", "+avx2"), Some((VectorLevel::Avx2, false)));
        assert_eq!(level("x86-64", "+avx512f"), Some((VectorLevel::Avx2, true)));
        assert_eq!(level("znver5", ""), Some((VectorLevel::Avx512, true)));
        assert_eq!(level("znver5", "-avx"), Some((VectorLevel::Sse4, false)));
        assert_eq!(level("x86-64", "-sse2"), None);
    }
}
