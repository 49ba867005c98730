//! The instructions, as Intel's manual encodes them.
//!
//! A row gives the form, the prefix and opcode bytes, the size of a memory operand, and traits. It is named by
//! its mnemonic, less the `v` of the AVX form; a capital letter starts a remark that tells rows apart.

use super::op::{Form, Spec, Traits, Width};

macro_rules! instructions {
    (
        $($(#[$doc:meta])* $pseudo:ident [$($kind:ident)*],)* ;
        $($name:ident: $form:ident $(($digit:literal))?, $code:literal, $width:ident $(($bytes:literal))? [$($flag:ident)*];)*
    ) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Op { $($(#[$doc])* $pseudo,)* $($name),* }

        pub(super) static SPECS: &[Spec] = &[
            $(Spec::new(Form::Pseudo, 0, Width::Bytes(0), Traits::empty()$(.union(Traits::$kind))*),)*
            $(Spec::new(Form::$form$(($digit))?, $code, Width::$width$(($bytes))?, Traits::empty()$(.union(Traits::$flag))*)),*
        ];

        #[cfg(test)]
        pub(super) const REAL_OPS: &[Op] = &[$(Op::$name),*];
    };
}

instructions! {
    Nop [],
    /// Defines its result as anything.
    Undefined [],
    /// Copies the tied operand, in any class.
    Copy [],
    /// A `Cmov` for vector and mask registers.
    CopyIf [READS_FLAGS],
    /// Clears a vector register.
    Zero [],
    /// Defines variables as what their fixed registers hold.
    Receive [EFFECT],
    /// Calls a symbol, or else `r11`.
    Call [EFFECT],
    /// The call to `__tls_get_addr`, in the exact form that linkers expect.
    ThreadAddress [EFFECT],
    /// Lowers `rsp` to `r11`, and touches each page on the way.
    Probe [EFFECT],
    /// To the first successor. A second one is the landing pad of the call before it.
    Jump [EFFECT],
    /// To the first successor if the condition holds, and else to the second.
    Branch [EFFECT READS_FLAGS],
    Return [EFFECT],
    TailCall [EFFECT],
    Unreachable [EFFECT],
    ;

    // Integers.
    Add: Arithmetic(0), 0x03, Full [COMMUTES];
    Or: Arithmetic(1), 0x0B, Full [COMMUTES];
    Adc: Arithmetic(2), 0x13, Full [READS_FLAGS];
    Sbb: Arithmetic(3), 0x1B, Full [READS_FLAGS];
    And: Arithmetic(4), 0x23, Full [COMMUTES];
    Sub: Arithmetic(5), 0x2B, Full [];
    Xor: Arithmetic(6), 0x33, Full [COMMUTES];
    Cmp: Arithmetic(7), 0x3B, Full [];
    Mov: Move, 0x8B, Full [];
    Test: Test, 0x85, Full [];
    Rol: Shift(0), 0xD3, Full [];
    Ror: Shift(1), 0xD3, Full [];
    Shl: Shift(4), 0xD3, Full [];
    Shr: Shift(5), 0xD3, Full [];
    Sar: Shift(7), 0xD3, Full [];
    Not: Digit(2), 0xF7, Full [BYTE_FORM];
    Neg: Digit(3), 0xF7, Full [BYTE_FORM];
    Mul: Digit(4), 0xF7, Full [BYTE_FORM];
    ImulWide: Digit(5), 0xF7, Full [BYTE_FORM];
    Div: Digit(6), 0xF7, Full [BYTE_FORM EFFECT];
    Idiv: Digit(7), 0xF7, Full [BYTE_FORM EFFECT];
    Imul: Rm, 0x0FAF, Full [COMMUTES];
    ImulImmediate: Rm, 0x69, Full [];
    Lea: Rm, 0x8D, Bytes(0) [];
    MovzxByte: Rm, 0x0FB6, Bytes(1) [];
    MovzxWord: Rm, 0x0FB7, Bytes(2) [];
    MovsxByte: Rm, 0x0FBE, Bytes(1) [];
    MovsxWord: Rm, 0x0FBF, Bytes(2) [];
    Movsxd: Rm, 0x63, Bytes(4) [];
    Cmov: Rm, 0x0F40, Full [READS_FLAGS CONDITIONAL];
    Set: Digit(0), 0x0F90, Bytes(1) [READS_FLAGS CONDITIONAL];
    Bsr: Rm, 0x0FBD, Full [];
    Tzcnt: Rm, 0xF3_0FBC, Full [];
    Lzcnt: Rm, 0xF3_0FBD, Full [];
    Popcnt: Rm, 0xF3_0FB8, Full [];
    Bswap: InOpcode, 0x0FC8, Bytes(0) [];
    Bt: Mr, 0x0FA3, Bytes(0) [];
    Push: InOpcode, 0x50, Bytes(0) [EFFECT];
    Pop: InOpcode, 0x58, Bytes(0) [EFFECT];
    Xchg: Rm, 0x87, Full [BYTE_FORM EFFECT];
    Xadd: Rm, 0x0FC1, Full [BYTE_FORM EFFECT];
    Cmpxchg: Rm, 0x0FB1, Full [BYTE_FORM EFFECT];
    Cmpxchg16b: Digit(1), 0x0FC7, Bytes(16) [W EFFECT];
    Movsb: Bare, 0xF3_A4, Bytes(0) [EFFECT];
    Pause: Bare, 0xF3_90, Bytes(0) [EFFECT];
    Ud2: Bare, 0x0F0B, Bytes(0) [EFFECT];
    Int3: Bare, 0xCC, Bytes(0) [EFFECT];
    Prefetchnta: Digit(0), 0x0F18, Bytes(1) [];
    Prefetcht0: Digit(1), 0x0F18, Bytes(1) [];
    Prefetcht1: Digit(2), 0x0F18, Bytes(1) [];
    Prefetcht2: Digit(3), 0x0F18, Bytes(1) [];
    CallIndirect: Digit(2), 0xFF, Bytes(8) [EFFECT];
    JmpIndirect: Digit(4), 0xFF, Bytes(8) [EFFECT];
    Shlx: Rm, 0x66_0F38F7, Full [VEX];
    Shrx: Rm, 0xF2_0F38F7, Full [VEX];
    Sarx: Rm, 0xF3_0F38F7, Full [VEX];
    Bzhi: Rm, 0x0F38F5, Full [VEX];
    Pdep: Rm, 0xF2_0F38F5, Full [VEX];
    Pext: Rm, 0xF3_0F38F5, Full [VEX];

    // The x87 stack.
    Fld32: Digit(0), 0xD9, Bytes(4) [EFFECT];
    Fld64: Digit(0), 0xDD, Bytes(8) [EFFECT];
    Fld80: Digit(5), 0xDB, Bytes(10) [EFFECT];
    Fild: Digit(5), 0xDF, Bytes(8) [EFFECT];
    Fstp32: Digit(3), 0xD9, Bytes(4) [EFFECT];
    Fstp64: Digit(3), 0xDD, Bytes(8) [EFFECT];
    Fstp80: Digit(7), 0xDB, Bytes(10) [EFFECT];
    Faddp: Literal(0xC1), 0xDE, Bytes(0) [EFFECT];
    Fmulp: Literal(0xC9), 0xDE, Bytes(0) [EFFECT];
    Fsubp: Literal(0xE9), 0xDE, Bytes(0) [EFFECT];
    Fdivp: Literal(0xF9), 0xDE, Bytes(0) [EFFECT];
    Fucomip: Literal(0xE9), 0xDF, Bytes(0) [EFFECT];
    Fstp: Literal(0xD8), 0xDD, Bytes(0) [EFFECT];
    Fsqrt: Literal(0xFA), 0xD9, Bytes(0) [EFFECT];

    // Fences.
    Mfence: Literal(0xF0), 0x0FAE, Bytes(0) [EFFECT];
    Lfence: Literal(0xE8), 0x0FAE, Bytes(0) [EFFECT];
    Sfence: Literal(0xF8), 0x0FAE, Bytes(0) [EFFECT];

    // Masks.
    Kmovq: Rm, 0x0F90, Bytes(8) [VEX W];
    KmovqStore: Rm, 0x0F91, Bytes(8) [VEX W];
    KmovqFromGeneral: Rm, 0xF2_0F92, Bytes(0) [VEX W];
    KmovqToGeneral: Rm, 0xF2_0F93, Bytes(0) [VEX W];
    Kandq: Rm, 0x0F41, Bytes(0) [VEX W L];
    Korq: Rm, 0x0F45, Bytes(0) [VEX W L];
    Kxorq: Rm, 0x0F47, Bytes(0) [VEX W L];
    Kunpckbw: Rm, 0x66_0F4B, Bytes(0) [VEX L];
    Kunpckwd: Rm, 0x0F4B, Bytes(0) [VEX L];
    Kunpckdq: Rm, 0x0F4B, Bytes(0) [VEX W L];
    Kshiftrq: Rm, 0x66_0F3A31, Bytes(0) [VEX W];
    Knotq: Rm, 0x0F44, Bytes(0) [VEX W];

    // Vector moves.
    Movaps: Rm, 0x0F28, Full [VECTOR];
    Movups: Rm, 0x0F10, Full [VECTOR];
    MovupsStore: Rm, 0x0F11, Full [VECTOR];
    Movupd: Rm, 0x66_0F10, Full [VECTOR EVEX_W];
    MovupdStore: Rm, 0x66_0F11, Full [VECTOR EVEX_W];
    Movdqu8: Rm, 0xF2_0F6F, Full [VECTOR EVEX];
    Movdqu8Store: Rm, 0xF2_0F7F, Full [VECTOR EVEX];
    Movdqu16: Rm, 0xF2_0F6F, Full [VECTOR EVEX W];
    Movdqu16Store: Rm, 0xF2_0F7F, Full [VECTOR EVEX W];
    Movss: Rm, 0xF3_0F10, Bytes(4) [VECTOR XMM];
    MovssStore: Rm, 0xF3_0F11, Bytes(4) [VECTOR XMM];
    Movsd: Rm, 0xF2_0F10, Bytes(8) [VECTOR XMM EVEX_W];
    MovsdStore: Rm, 0xF2_0F11, Bytes(8) [VECTOR XMM EVEX_W];
    Movd: Rm, 0x66_0F6E, Bytes(4) [VECTOR XMM];
    Movq: Rm, 0x66_0F6E, Bytes(8) [VECTOR XMM W];
    MovdOut: Mr, 0x66_0F7E, Bytes(4) [VECTOR XMM];
    MovqOut: Mr, 0x66_0F7E, Bytes(8) [VECTOR XMM W];
    Pinsrb: Rm, 0x66_0F3A20, Bytes(1) [VECTOR XMM];
    Pinsrw: Rm, 0x66_0FC4, Bytes(2) [VECTOR XMM];
    Pinsrd: Rm, 0x66_0F3A22, Bytes(4) [VECTOR XMM];
    Pinsrq: Rm, 0x66_0F3A22, Bytes(8) [VECTOR XMM W];
    Pextrw: Rm, 0x66_0FC5, Bytes(0) [VECTOR XMM];
    Maskmovps: Rm, 0x66_0F382C, Full [VECTOR VEX];
    Maskmovpd: Rm, 0x66_0F382D, Full [VECTOR VEX];
    MaskmovpsStore: Rm, 0x66_0F382E, Full [VECTOR VEX];
    MaskmovpdStore: Rm, 0x66_0F382F, Full [VECTOR VEX];
    Gatherqps: Rm, 0x66_0F3893, Bytes(4) [VECTOR EVEX];
    Gatherqpd: Rm, 0x66_0F3893, Bytes(8) [VECTOR EVEX W];
    Scatterqps: Rm, 0x66_0F38A3, Bytes(4) [VECTOR EVEX];
    Scatterqpd: Rm, 0x66_0F38A3, Bytes(8) [VECTOR EVEX W];

    // Floating point.
    Addps: Rm, 0x0F58, Full [VECTOR COMMUTES LANE4];
    Addpd: Rm, 0x66_0F58, Full [VECTOR COMMUTES EVEX_W LANE8];
    Addss: Rm, 0xF3_0F58, Bytes(4) [VECTOR COMMUTES XMM];
    Addsd: Rm, 0xF2_0F58, Bytes(8) [VECTOR COMMUTES XMM EVEX_W];
    Mulps: Rm, 0x0F59, Full [VECTOR COMMUTES LANE4];
    Mulpd: Rm, 0x66_0F59, Full [VECTOR COMMUTES EVEX_W LANE8];
    Mulss: Rm, 0xF3_0F59, Bytes(4) [VECTOR COMMUTES XMM];
    Mulsd: Rm, 0xF2_0F59, Bytes(8) [VECTOR COMMUTES XMM EVEX_W];
    Subps: Rm, 0x0F5C, Full [VECTOR LANE4];
    Subpd: Rm, 0x66_0F5C, Full [VECTOR EVEX_W LANE8];
    Subss: Rm, 0xF3_0F5C, Bytes(4) [VECTOR XMM];
    Subsd: Rm, 0xF2_0F5C, Bytes(8) [VECTOR XMM EVEX_W];
    Divps: Rm, 0x0F5E, Full [VECTOR LANE4];
    Divpd: Rm, 0x66_0F5E, Full [VECTOR EVEX_W LANE8];
    Divss: Rm, 0xF3_0F5E, Bytes(4) [VECTOR XMM];
    Divsd: Rm, 0xF2_0F5E, Bytes(8) [VECTOR XMM EVEX_W];
    Minps: Rm, 0x0F5D, Full [VECTOR LANE4];
    Minpd: Rm, 0x66_0F5D, Full [VECTOR EVEX_W LANE8];
    Minss: Rm, 0xF3_0F5D, Bytes(4) [VECTOR XMM];
    Minsd: Rm, 0xF2_0F5D, Bytes(8) [VECTOR XMM EVEX_W];
    Maxps: Rm, 0x0F5F, Full [VECTOR LANE4];
    Maxpd: Rm, 0x66_0F5F, Full [VECTOR EVEX_W LANE8];
    Maxss: Rm, 0xF3_0F5F, Bytes(4) [VECTOR XMM];
    Maxsd: Rm, 0xF2_0F5F, Bytes(8) [VECTOR XMM EVEX_W];
    Cmpps: Rm, 0x0FC2, Full [VECTOR LANE4];
    Cmppd: Rm, 0x66_0FC2, Full [VECTOR EVEX_W LANE8];
    Cmpss: Rm, 0xF3_0FC2, Bytes(4) [VECTOR XMM];
    Cmpsd: Rm, 0xF2_0FC2, Bytes(8) [VECTOR XMM EVEX_W];
    Sqrtps: Rm, 0x0F51, Full [VECTOR LANE4];
    Sqrtpd: Rm, 0x66_0F51, Full [VECTOR EVEX_W LANE8];
    Sqrtss: Rm, 0xF3_0F51, Bytes(4) [VECTOR XMM MERGES];
    Sqrtsd: Rm, 0xF2_0F51, Bytes(8) [VECTOR XMM EVEX_W MERGES];
    Roundps: Rm, 0x66_0F3A08, Full [VECTOR];
    Roundpd: Rm, 0x66_0F3A09, Full [VECTOR EVEX_W];
    Roundss: Rm, 0x66_0F3A0A, Bytes(4) [VECTOR XMM MERGES];
    Roundsd: Rm, 0x66_0F3A0B, Bytes(8) [VECTOR XMM EVEX_W MERGES];
    Fmadd231ps: Rm, 0x66_0F38B8, Full [VECTOR VEX FUSED LANE4];
    Fmadd231pd: Rm, 0x66_0F38B8, Full [VECTOR VEX FUSED W LANE8];
    Fmadd231ss: Rm, 0x66_0F38B9, Bytes(4) [VECTOR VEX FUSED XMM];
    Fmadd231sd: Rm, 0x66_0F38B9, Bytes(8) [VECTOR VEX FUSED XMM W];
    Fnmadd231ps: Rm, 0x66_0F38BC, Full [VECTOR VEX FUSED LANE4];
    Fnmadd231pd: Rm, 0x66_0F38BC, Full [VECTOR VEX FUSED W LANE8];
    Fnmadd231ss: Rm, 0x66_0F38BD, Bytes(4) [VECTOR VEX FUSED XMM];
    Fnmadd231sd: Rm, 0x66_0F38BD, Bytes(8) [VECTOR VEX FUSED XMM W];
    Fmsub231ps: Rm, 0x66_0F38BA, Full [VECTOR VEX FUSED LANE4];
    Fmsub231pd: Rm, 0x66_0F38BA, Full [VECTOR VEX FUSED W LANE8];
    Fmsub231ss: Rm, 0x66_0F38BB, Bytes(4) [VECTOR VEX FUSED XMM];
    Fmsub231sd: Rm, 0x66_0F38BB, Bytes(8) [VECTOR VEX FUSED XMM W];
    Ucomiss: Rm, 0x0F2E, Bytes(4) [VECTOR XMM];
    Ucomisd: Rm, 0x66_0F2E, Bytes(8) [VECTOR XMM EVEX_W];
    Andps: Rm, 0x0F54, Full [VECTOR COMMUTES LANE4];
    Andnps: Rm, 0x0F55, Full [VECTOR LANE4];
    Orps: Rm, 0x0F56, Full [VECTOR COMMUTES LANE4];
    Xorps: Rm, 0x0F57, Full [VECTOR COMMUTES LANE4];

    // Conversions.
    Cvtss2sd: Rm, 0xF3_0F5A, Bytes(4) [VECTOR XMM MERGES];
    Cvtsd2ss: Rm, 0xF2_0F5A, Bytes(8) [VECTOR XMM EVEX_W MERGES];
    Cvtsi2ss: Rm, 0xF3_0F2A, Bytes(8) [VECTOR XMM W MERGES];
    Cvtsi2sd: Rm, 0xF2_0F2A, Bytes(8) [VECTOR XMM W MERGES];
    Cvtsi2ssNarrow: Rm, 0xF3_0F2A, Bytes(4) [VECTOR XMM MERGES];
    Cvtsi2sdNarrow: Rm, 0xF2_0F2A, Bytes(4) [VECTOR XMM MERGES];
    Cvttss2si: Rm, 0xF3_0F2C, Bytes(4) [VECTOR XMM W];
    Cvttsd2si: Rm, 0xF2_0F2C, Bytes(8) [VECTOR XMM W];
    Cvttss2siNarrow: Rm, 0xF3_0F2C, Bytes(4) [VECTOR XMM];
    Cvttsd2siNarrow: Rm, 0xF2_0F2C, Bytes(8) [VECTOR XMM];
    Cvtps2pd: Rm, 0x0F5A, Half [VECTOR];
    Cvtpd2ps: Rm, 0x66_0F5A, Full [VECTOR EVEX_W];
    Cvtdq2ps: Rm, 0x0F5B, Full [VECTOR];
    Cvtdq2pd: Rm, 0xF3_0FE6, Half [VECTOR];
    Cvttps2dq: Rm, 0xF3_0F5B, Full [VECTOR];
    Cvttpd2dq: Rm, 0x66_0FE6, Full [VECTOR EVEX_W];
    Cvtps2dq: Rm, 0x66_0F5B, Full [VECTOR];
    Cvtudq2ps: Rm, 0xF2_0F7A, Full [VECTOR EVEX];
    Cvtudq2pd: Rm, 0xF3_0F7A, Half [VECTOR EVEX];
    Cvttps2udq: Rm, 0x0F78, Full [VECTOR EVEX];
    Cvttpd2udq: Rm, 0x0F78, Full [VECTOR EVEX W];
    Cvtqq2pd: Rm, 0xF3_0FE6, Full [VECTOR EVEX W];
    Cvtuqq2pd: Rm, 0xF3_0F7A, Full [VECTOR EVEX W];
    Cvttpd2qq: Rm, 0x66_0F7A, Full [VECTOR EVEX W];
    Cvttpd2uqq: Rm, 0x66_0F78, Full [VECTOR EVEX W];
    Pmovsxbw: Rm, 0x66_0F3820, Half [VECTOR];
    Pmovzxbw: Rm, 0x66_0F3830, Half [VECTOR];
    Pmovwb: Mr, 0xF3_0F3830, Half [VECTOR EVEX];
    Pmovsxbd: Rm, 0x66_0F3821, Quarter [VECTOR];
    Pmovzxbd: Rm, 0x66_0F3831, Quarter [VECTOR];
    Pmovdb: Mr, 0xF3_0F3831, Quarter [VECTOR EVEX];
    Pmovsxbq: Rm, 0x66_0F3822, Eighth [VECTOR];
    Pmovzxbq: Rm, 0x66_0F3832, Eighth [VECTOR];
    Pmovqb: Mr, 0xF3_0F3832, Eighth [VECTOR EVEX];
    Pmovsxwd: Rm, 0x66_0F3823, Half [VECTOR];
    Pmovzxwd: Rm, 0x66_0F3833, Half [VECTOR];
    Pmovdw: Mr, 0xF3_0F3833, Half [VECTOR EVEX];
    Pmovsxwq: Rm, 0x66_0F3824, Quarter [VECTOR];
    Pmovzxwq: Rm, 0x66_0F3834, Quarter [VECTOR];
    Pmovqw: Mr, 0xF3_0F3834, Quarter [VECTOR EVEX];
    Pmovsxdq: Rm, 0x66_0F3825, Half [VECTOR];
    Pmovzxdq: Rm, 0x66_0F3835, Half [VECTOR];
    Pmovqd: Mr, 0xF3_0F3835, Half [VECTOR EVEX];
    Packsswb: Rm, 0x66_0F63, Full [VECTOR];
    Packuswb: Rm, 0x66_0F67, Full [VECTOR];
    Packssdw: Rm, 0x66_0F6B, Full [VECTOR];
    Packusdw: Rm, 0x66_0F382B, Full [VECTOR];

    // Vector integers.
    Paddb: Rm, 0x66_0FFC, Full [VECTOR COMMUTES];
    Paddw: Rm, 0x66_0FFD, Full [VECTOR COMMUTES];
    Paddd: Rm, 0x66_0FFE, Full [VECTOR COMMUTES LANE4];
    Paddq: Rm, 0x66_0FD4, Full [VECTOR COMMUTES EVEX_W LANE8];
    Psubb: Rm, 0x66_0FF8, Full [VECTOR];
    Psubw: Rm, 0x66_0FF9, Full [VECTOR];
    Psubd: Rm, 0x66_0FFA, Full [VECTOR LANE4];
    Psubq: Rm, 0x66_0FFB, Full [VECTOR EVEX_W LANE8];
    Pmullw: Rm, 0x66_0FD5, Full [VECTOR COMMUTES];
    Pmulld: Rm, 0x66_0F3840, Full [VECTOR COMMUTES LANE4];
    Pmullq: Rm, 0x66_0F3840, Full [VECTOR COMMUTES EVEX_W LANE8 EVEX];
    Pmuludq: Rm, 0x66_0FF4, Full [VECTOR COMMUTES EVEX_W LANE8];
    Pmuldq: Rm, 0x66_0F3828, Full [VECTOR COMMUTES EVEX_W LANE8];
    Pmulhw: Rm, 0x66_0FE5, Full [VECTOR COMMUTES];
    Pmulhuw: Rm, 0x66_0FE4, Full [VECTOR COMMUTES];
    Pmaddwd: Rm, 0x66_0FF5, Full [VECTOR COMMUTES];
    Pmaddubsw: Rm, 0x66_0F3804, Full [VECTOR];
    Psadbw: Rm, 0x66_0FF6, Full [VECTOR];
    Pminsb: Rm, 0x66_0F3838, Full [VECTOR COMMUTES];
    Pminsw: Rm, 0x66_0FEA, Full [VECTOR COMMUTES];
    Pminsd: Rm, 0x66_0F3839, Full [VECTOR COMMUTES LANE4];
    Pminsq: Rm, 0x66_0F3839, Full [VECTOR COMMUTES EVEX_W LANE8 EVEX];
    Pmaxsb: Rm, 0x66_0F383C, Full [VECTOR COMMUTES];
    Pmaxsw: Rm, 0x66_0FEE, Full [VECTOR COMMUTES];
    Pmaxsd: Rm, 0x66_0F383D, Full [VECTOR COMMUTES LANE4];
    Pmaxsq: Rm, 0x66_0F383D, Full [VECTOR COMMUTES EVEX_W LANE8 EVEX];
    Pminub: Rm, 0x66_0FDA, Full [VECTOR COMMUTES];
    Pminuw: Rm, 0x66_0F383A, Full [VECTOR COMMUTES];
    Pminud: Rm, 0x66_0F383B, Full [VECTOR COMMUTES LANE4];
    Pminuq: Rm, 0x66_0F383B, Full [VECTOR COMMUTES EVEX_W LANE8 EVEX];
    Pmaxub: Rm, 0x66_0FDE, Full [VECTOR COMMUTES];
    Pmaxuw: Rm, 0x66_0F383E, Full [VECTOR COMMUTES];
    Pmaxud: Rm, 0x66_0F383F, Full [VECTOR COMMUTES LANE4];
    Pmaxuq: Rm, 0x66_0F383F, Full [VECTOR COMMUTES EVEX_W LANE8 EVEX];
    Pabsb: Rm, 0x66_0F381C, Full [VECTOR];
    Pabsw: Rm, 0x66_0F381D, Full [VECTOR];
    Pabsd: Rm, 0x66_0F381E, Full [VECTOR LANE4];
    Pabsq: Rm, 0x66_0F381F, Full [VECTOR EVEX_W LANE8 EVEX];
    Paddsb: Rm, 0x66_0FEC, Full [VECTOR COMMUTES];
    Paddsw: Rm, 0x66_0FED, Full [VECTOR COMMUTES];
    Paddusb: Rm, 0x66_0FDC, Full [VECTOR COMMUTES];
    Paddusw: Rm, 0x66_0FDD, Full [VECTOR COMMUTES];
    Psubsb: Rm, 0x66_0FE8, Full [VECTOR];
    Psubsw: Rm, 0x66_0FE9, Full [VECTOR];
    Psubusb: Rm, 0x66_0FD8, Full [VECTOR];
    Psubusw: Rm, 0x66_0FD9, Full [VECTOR];
    Pavgb: Rm, 0x66_0FE0, Full [VECTOR COMMUTES];
    Pavgw: Rm, 0x66_0FE3, Full [VECTOR COMMUTES];
    Pand: Rm, 0x66_0FDB, Full [VECTOR COMMUTES LANE4];
    Por: Rm, 0x66_0FEB, Full [VECTOR COMMUTES LANE4];
    Pxor: Rm, 0x66_0FEF, Full [VECTOR COMMUTES LANE4];
    Psllw: Digit(6), 0x66_0F71, Bytes(0) [VECTOR];
    Pslld: Digit(6), 0x66_0F72, Bytes(0) [VECTOR];
    Psllq: Digit(6), 0x66_0F73, Bytes(0) [VECTOR EVEX_W];
    Psrlw: Digit(2), 0x66_0F71, Bytes(0) [VECTOR];
    Psrld: Digit(2), 0x66_0F72, Bytes(0) [VECTOR];
    Psrlq: Digit(2), 0x66_0F73, Bytes(0) [VECTOR EVEX_W];
    Psraw: Digit(4), 0x66_0F71, Bytes(0) [VECTOR];
    Psrad: Digit(4), 0x66_0F72, Bytes(0) [VECTOR];
    Psraq: Digit(4), 0x66_0F72, Bytes(0) [VECTOR EVEX W];
    Pslldq: Digit(7), 0x66_0F73, Bytes(0) [VECTOR];
    Psrldq: Digit(3), 0x66_0F73, Bytes(0) [VECTOR];
    Psllvw: Rm, 0x66_0F3812, Full [VECTOR EVEX W];
    Psllvd: Rm, 0x66_0F3847, Full [VECTOR VEX LANE4];
    Psllvq: Rm, 0x66_0F3847, Full [VECTOR VEX W LANE8];
    Psrlvw: Rm, 0x66_0F3810, Full [VECTOR EVEX W];
    Psrlvd: Rm, 0x66_0F3845, Full [VECTOR VEX LANE4];
    Psrlvq: Rm, 0x66_0F3845, Full [VECTOR VEX W LANE8];
    Psravw: Rm, 0x66_0F3811, Full [VECTOR EVEX W];
    Psravd: Rm, 0x66_0F3846, Full [VECTOR VEX LANE4];
    Psravq: Rm, 0x66_0F3846, Full [VECTOR EVEX W LANE8];

    // Comparisons and blends.
    Pcmpeqb: Rm, 0x66_0F74, Full [VECTOR COMMUTES];
    Pcmpeqw: Rm, 0x66_0F75, Full [VECTOR COMMUTES];
    Pcmpeqd: Rm, 0x66_0F76, Full [VECTOR COMMUTES LANE4];
    Pcmpeqq: Rm, 0x66_0F3829, Full [VECTOR COMMUTES EVEX_W LANE8];
    Pcmpgtb: Rm, 0x66_0F64, Full [VECTOR];
    Pcmpgtw: Rm, 0x66_0F65, Full [VECTOR];
    Pcmpgtd: Rm, 0x66_0F66, Full [VECTOR LANE4];
    Pcmpgtq: Rm, 0x66_0F3837, Full [VECTOR EVEX_W LANE8];
    Pcmpb: Rm, 0x66_0F3A3F, Full [VECTOR EVEX];
    Pcmpw: Rm, 0x66_0F3A3F, Full [VECTOR EVEX W];
    Pcmpd: Rm, 0x66_0F3A1F, Full [VECTOR EVEX LANE4];
    Pcmpq: Rm, 0x66_0F3A1F, Full [VECTOR EVEX W LANE8];
    Pcmpub: Rm, 0x66_0F3A3E, Full [VECTOR EVEX];
    Pcmpuw: Rm, 0x66_0F3A3E, Full [VECTOR EVEX W];
    Pcmpud: Rm, 0x66_0F3A1E, Full [VECTOR EVEX LANE4];
    Pcmpuq: Rm, 0x66_0F3A1E, Full [VECTOR EVEX W LANE8];
    Pblendmb: Rm, 0x66_0F3866, Full [VECTOR EVEX];
    Pblendmw: Rm, 0x66_0F3866, Full [VECTOR EVEX W];
    Blendmps: Rm, 0x66_0F3865, Full [VECTOR EVEX LANE4];
    Blendmpd: Rm, 0x66_0F3865, Full [VECTOR EVEX W LANE8];
    Pblendvb: Rm, 0x66_0F3A4C, Full [VECTOR VEX];
    Blendvps: Rm, 0x66_0F3A4A, Full [VECTOR VEX];
    Blendps: Rm, 0x66_0F3A0C, Full [VECTOR];
    Pmovm2b: Rm, 0xF3_0F3828, Bytes(0) [VECTOR EVEX];
    Pmovm2w: Rm, 0xF3_0F3828, Bytes(0) [VECTOR EVEX W];
    Pmovm2d: Rm, 0xF3_0F3838, Bytes(0) [VECTOR EVEX];
    Pmovm2q: Rm, 0xF3_0F3838, Bytes(0) [VECTOR EVEX W];
    Pmovmskb: Rm, 0x66_0FD7, Bytes(0) [VECTOR];
    Movmskps: Rm, 0x0F50, Bytes(0) [VECTOR];
    Movmskpd: Rm, 0x66_0F50, Bytes(0) [VECTOR];

    // Shuffles.
    Pbroadcastb: Rm, 0x66_0F3878, Bytes(1) [VECTOR VEX];
    Pbroadcastw: Rm, 0x66_0F3879, Bytes(2) [VECTOR VEX];
    Broadcastss: Rm, 0x66_0F3818, Bytes(4) [VECTOR VEX];
    Pbroadcastq: Rm, 0x66_0F3859, Bytes(8) [VECTOR VEX EVEX_W];
    Punpcklbw: Rm, 0x66_0F60, Full [VECTOR];
    Punpckhbw: Rm, 0x66_0F68, Full [VECTOR];
    Punpcklwd: Rm, 0x66_0F61, Full [VECTOR];
    Punpckhwd: Rm, 0x66_0F69, Full [VECTOR];
    Unpcklps: Rm, 0x0F14, Full [VECTOR];
    Unpckhps: Rm, 0x0F15, Full [VECTOR];
    Shufps: Rm, 0x0FC6, Full [VECTOR];
    Shufpd: Rm, 0x66_0FC6, Full [VECTOR EVEX_W];
    Pshufd: Rm, 0x66_0F70, Full [VECTOR];
    Pshuflw: Rm, 0xF2_0F70, Full [VECTOR];
    Pshufhw: Rm, 0xF3_0F70, Full [VECTOR];
    Pshufb: Rm, 0x66_0F3800, Full [VECTOR];
    Palignr: Rm, 0x66_0F3A0F, Full [VECTOR];
    Extractf128: Mr, 0x66_0F3A19, Bytes(16) [VECTOR VEX WIDE];
    Extractf64x4: Mr, 0x66_0F3A1B, Bytes(32) [VECTOR EVEX W ZMM];
    Insertf128: Rm, 0x66_0F3A18, Bytes(16) [VECTOR VEX WIDE];
    Insertf64x4: Rm, 0x66_0F3A1A, Bytes(32) [VECTOR EVEX W ZMM];
    Perm2f128: Rm, 0x66_0F3A06, Full [VECTOR VEX WIDE];
    Shuff64x2: Rm, 0x66_0F3A23, Full [VECTOR EVEX W WIDE];
    Permpd: Rm, 0x66_0F3A01, Full [VECTOR VEX W WIDE];
    Permps: Rm, 0x66_0F3816, Full [VECTOR VEX WIDE];
    Permw: Rm, 0x66_0F388D, Full [VECTOR EVEX W];
    Permt2w: Rm, 0x66_0F387D, Full [VECTOR EVEX W];
    Permt2ps: Rm, 0x66_0F387F, Full [VECTOR EVEX];
    Alignd: Rm, 0x66_0F3A03, Full [VECTOR EVEX];
}
