//! Random expressions in IR, over all the types and operations that the back end has, and free of poison.
//!
//! Each function reads its operands from random bytes and writes its result, of which `main` prints a hash.

use std::fmt::{self, Write};

use fastrand::Rng;
use itertools::Itertools;

const INPUT_BYTES: usize = 4096;
const FLOATS: [(u32, &str); 5] =
    [(16, "half"), (32, "float"), (64, "double"), (80, "x86_fp80"), (128, "fp128")];

#[derive(Clone, Copy, PartialEq)]
struct Type {
    bits: u32,
    is_float: bool,
    /// 0 for a scalar.
    len: u32,
}

impl Type {
    fn ints(self, bits: u32) -> Self {
        Self { bits, is_float: false, ..self }
    }

    fn lane(self) -> Self {
        Self { len: 0, ..self }
    }

    fn mangled(self) -> String {
        let lanes = if self.len > 0 { format!("v{}", self.len) } else { String::new() };
        format!("{lanes}{}{}", if self.is_float { 'f' } else { 'i' }, self.bits)
    }

    fn constant(self, value: impl fmt::Display) -> String {
        if self.len == 0 { value.to_string() } else { format!("splat ({} {value})", self.lane()) }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.len, FLOATS.iter().find(|row| row.0 == self.bits && self.is_float)) {
            (0, Some((_, name))) => f.write_str(name),
            (0, None) => write!(f, "i{}", self.bits),
            (len, _) => write!(f, "<{len} x {}>", self.lane()),
        }
    }
}

struct Generator {
    rng: Rng,
    text: String,
    n_names: usize,
    /// The block that instructions go into.
    block: String,
}

/// A module with `n_functions` expressions, for the CPU `cpu`.
pub fn module(seed: u64, cpu: &str, n_functions: usize) -> String {
    let mut generator =
        Generator { rng: Rng::with_seed(seed), text: String::new(), n_names: 0, block: String::new() };
    (0..n_functions).for_each(|number| generator.function(number));
    let Generator { mut rng, text, .. } = generator;
    // Runs of equal and of extreme bytes make equal and extreme operands.
    let run = |_| {
        let (kind, len) = (rng.u8(..8), rng.usize(1..12));
        (0..len)
            .map(|_| [0, 0, 0xff, 0x80, 0x7f].get(usize::from(kind)).copied().unwrap_or_else(|| rng.u8(..)))
            .collect_vec()
    };
    let input = (0..).flat_map(run).take(2 * INPUT_BYTES).map(|byte| format!("\\{byte:02X}")).join("");
    let calls =
        (0..n_functions).map(|number| format!("  call void @try(i32 {number}, ptr @f{number})\n")).join("");
    let driver = include_str!("operations.ll");
    format!(
        "{driver}\n@input = constant [{} x i8] c\"{input}\"\n{text}\ndefine i32 @main() {{\n{calls}  ret i32 0\n}}\n\
         attributes #0 = {{ \"target-cpu\"=\"{cpu}\" \"min-legal-vector-width\"=\"512\" }}\n",
        2 * INPUT_BYTES
    )
}

impl Generator {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn word(&mut self, words: &'static str) -> &'static str {
        self.pick(&words.split(' ').collect_vec())
    }

    fn name(&mut self) -> String {
        self.n_names += 1;
        format!("v{}", self.n_names)
    }

    fn emit(&mut self, instruction: String) -> String {
        let name = self.name();
        writeln!(self.text, "  %{name} = {instruction}").unwrap();
        format!("%{name}")
    }

    fn call(
        &mut self,
        ty: impl fmt::Display,
        name: &str,
        overloads: &[Type],
        args: &[(Type, &str)],
    ) -> String {
        let (overloads, args) = (
            overloads.iter().map(|ty| ty.mangled()).join("."),
            args.iter().map(|(ty, value)| format!("{ty} {value}")).join(", "),
        );
        self.emit(format!("call {ty} @llvm.{name}.{overloads}({args})"))
    }

    fn element(&mut self, len: u32, is_float: bool) -> Type {
        let bits = match (is_float, len == 0) {
            (true, true) => self.pick(&[32, 32, 64, 64, 64, 16, 80, 128]),
            (true, false) => self.pick(&[32, 64]),
            (false, true) => {
                self.pick(&[1, 3, 8, 8, 13, 16, 16, 24, 32, 32, 32, 48, 64, 64, 64, 65, 96, 128, 128, 200])
            }
            (false, false) if len < 6 && self.rng.u8(..16) == 0 => self.pick(&[24, 128]),
            (false, false) => self.pick(&[1, 8, 16, 32, 32, 64]),
        };
        Type { bits, is_float, len }
    }

    fn any_element(&mut self, len: u32) -> Type {
        let is_float = self.rng.u8(..3) == 0;
        self.element(len, is_float)
    }

    fn length(&mut self) -> u32 {
        self.pick(&[1, 2, 2, 3, 4, 4, 4, 6, 8, 8, 8, 12, 16, 16, 24, 32, 64])
    }

    fn function(&mut self, number: usize) {
        writeln!(self.text, "define internal void @f{number}(ptr %in, ptr %out) #0 {{\nentry:").unwrap();
        self.block = "entry".to_owned();
        let len = if self.rng.bool() { 0 } else { self.length() };
        let (mut ty, depth) = (self.any_element(len), self.rng.u32(1..4));
        let mut value = self.expression(ty, depth);
        if ty.is_float {
            value = self.without_nan(ty, &value);
        } else if ty.bits % 8 != 0 {
            let whole = ty.ints(ty.bits.next_multiple_of(8));
            (value, ty) = (self.emit(format!("zext {ty} {value} to {whole}")), whole);
        }
        if len > 0 && ty.bits.is_power_of_two() && ty.bits <= 64 && self.rng.u8(..6) == 0 {
            let mask = self.expression(ty.ints(1), 1);
            let (name, addresses) = self.addresses(ty, "%out", ["store", "scatter"]);
            writeln!(
                self.text,
                "  call void @llvm.masked.{name}({ty} {value}, {addresses}, {} {mask})",
                ty.ints(1)
            )
            .unwrap();
        } else {
            writeln!(self.text, "  store {ty} {value}, ptr %out, align 1").unwrap();
        }
        self.text.push_str("  ret void\n}\n");
    }

    /// The name of a masked access at or after `base`, and its address operand.
    fn addresses(&mut self, ty: Type, base: &str, names: [&str; 2]) -> (String, String) {
        if self.rng.bool() {
            return (format!("{}.{}.p0", names[0], ty.mangled()), format!("ptr align 1 {base}"));
        }
        let bytes = self.leaf(ty.ints(8));
        let offsets = self.emit(format!("zext {} {bytes} to {}", ty.ints(8), ty.ints(32)));
        let addresses = self.emit(format!("getelementptr i16, ptr {base}, {} {offsets}", ty.ints(32)));
        (
            format!("{}.{}.v{}p0", names[1], ty.mangled(), ty.len),
            format!("<{} x ptr> align 1 {addresses}", ty.len),
        )
    }

    /// A NaN's sign and payload are not promised.
    fn without_nan(&mut self, ty: Type, value: &str) -> String {
        let is_nan = self.emit(format!("fcmp uno {ty} {value}, {value}"));
        self.emit(format!("select {} {is_nan}, {ty} zeroinitializer, {ty} {value}", ty.ints(1)))
    }

    fn number(&mut self, bits: u32) -> i128 {
        let any = [
            self.rng.i128(-9..70),
            1 << self.rng.u32(..bits.min(127)),
            self.rng.i128(..),
            255,
            self.rng.i128(..1000).max(-1),
        ];
        self.pick(&any) << 128u32.saturating_sub(bits) >> 128u32.saturating_sub(bits)
    }

    fn leaf(&mut self, ty: Type) -> String {
        if ty.is_float && (ty.bits > 64 || self.rng.u8(..3) > 0) {
            let [a, b] = [16, 8].map(|bits| {
                let ints = self.leaf(ty.ints(bits));
                self.emit(format!("sitofp {} {ints} to {ty}", ty.ints(bits)))
            });
            return self.emit(format!("fdiv {ty} {a}, {b}"));
        }
        match self.rng.u8(..8) {
            0 if !ty.is_float => ty.constant(self.number(ty.bits)),
            1 if !ty.is_float && ty.len > 0 => format!(
                "<{}>",
                (0..ty.len).map(|_| format!("{} {}", ty.lane(), self.number(ty.bits))).join(", ")
            ),
            _ => {
                let (offset, whole) =
                    (self.rng.usize(..INPUT_BYTES / 2), Type { bits: ty.bits.next_multiple_of(8), ..ty });
                let address = self.emit(format!("getelementptr i8, ptr %in, i64 {offset}"));
                let value = self.emit(format!("load {whole}, ptr {address}, align 1"));
                let value =
                    if whole == ty { value } else { self.emit(format!("trunc {whole} {value} to {ty}")) };
                // Whether a signalling NaN counts as missing is open.
                if ty.is_float { self.without_nan(ty, &value) } else { value }
            }
        }
    }

    fn expression(&mut self, ty: Type, depth: u32) -> String {
        let Some(depth) = depth.checked_sub(1) else { return self.leaf(ty) };
        loop {
            let made = match self.rng.u8(..10) {
                0..3 => self.structural(ty, depth),
                _ if ty.is_float => self.float(ty, depth),
                3..7 if ty.bits == 1 => self.condition(ty, depth),
                3..5 => self.conversion(ty, depth),
                _ => self.integer(ty, depth),
            };
            if let Some(value) = made {
                return value;
            }
        }
    }

    fn operands<const N: usize>(&mut self, ty: Type, depth: u32) -> [String; N] {
        std::array::from_fn(|_| self.expression(ty, depth))
    }

    /// An operation that moves values and computes nothing.
    fn structural(&mut self, ty: Type, depth: u32) -> Option<String> {
        let index = |this: &mut Self, len: u32| match this.rng.bool() {
            true => this.rng.u32(..len).to_string(),
            false => Some(this.leaf(Type { bits: 32, is_float: false, len: 0 }))
                .map(|any| this.emit(format!("urem i32 {any}, {len}")))
                .unwrap(),
        };
        let has_vectors = ty.bits <= 64 && (ty.bits >= 32 || !ty.is_float) && ty.bits.is_power_of_two();
        Some(match self.rng.u8(..9) {
            0 | 1 => {
                let condition_type = if self.rng.u8(..4) == 0 { ty.lane().ints(1) } else { ty.ints(1) };
                let (condition, [a, b]) =
                    (self.expression(condition_type, depth.max(1)), self.operands(ty, depth));
                self.emit(format!("select {condition_type} {condition}, {ty} {a}, {ty} {b}"))
            }
            2 => {
                let (condition, a) = (self.expression(ty.lane().ints(1), depth), self.expression(ty, depth));
                let (before, side, join) = (self.block.clone(), self.name(), self.name());
                writeln!(self.text, "  br i1 {condition}, label %{side}, label %{join}\n{side}:").unwrap();
                self.block = side;
                let b = self.expression(ty, depth);
                writeln!(self.text, "  br label %{join}\n{join}:").unwrap();
                let side = std::mem::replace(&mut self.block, join);
                self.emit(format!("phi {ty} [{a}, %{before}], [{b}, %{side}]"))
            }
            3 if ty.len == 0 && has_vectors => {
                let vector = Type { len: self.length(), ..ty };
                let (value, index) = (self.expression(vector, depth), index(self, vector.len));
                self.emit(format!("extractelement {vector} {value}, i32 {index}"))
            }
            3 if ty.len > 0 => {
                let (vector, lane, index) =
                    (self.expression(ty, depth), self.expression(ty.lane(), depth), index(self, ty.len));
                self.emit(format!("insertelement {ty} {vector}, {} {lane}, i32 {index}", ty.lane()))
            }
            4..7 if ty.len > 0 => {
                let from =
                    if self.rng.bool() || !has_vectors { ty } else { Type { len: self.length(), ..ty } };
                let ([a, b], n, start, kind) =
                    (self.operands(from, depth), from.len, self.rng.u32(..2 * from.len), self.rng.u8(..9));
                let group = 1 << self.rng.u32(..3);
                let lane = |k: u32| {
                    let any = self.rng.u32(..);
                    [
                        any,
                        any % n,
                        start,
                        start + k,
                        2 * k + start % 2,
                        k / 2 + k % 2 * n,
                        n * 64 - 1 - k,
                        k + any % 2 * n,
                        k ^ group,
                    ][usize::from(kind)]
                        % (2 * n)
                };
                let mask = (0..ty.len).map(lane).map(|k| format!("i32 {k}")).join(", ");
                self.emit(format!("shufflevector {from} {a}, {from} {b}, {} <{mask}>", ty.ints(32)))
            }
            7 if ty.len > 0 && has_vectors && ty.bits > 1 && !ty.is_float => {
                let (mask, otherwise) = (self.expression(ty.ints(1), 1), self.expression(ty, depth));
                let (name, addresses) = self.addresses(ty, "%in", ["load", "gather"]);
                self.emit(format!(
                    "call {ty} @llvm.masked.{name}({addresses}, {} {mask}, {ty} {otherwise})",
                    ty.ints(1)
                ))
            }
            8 if !ty.is_float => {
                let (total, from) = (ty.bits * ty.len.max(1), self.any_element(8));
                let from = Some(Type { len: total / from.bits, ..from })
                    .filter(|from| total % from.bits == 0 && from.len <= 64)?;
                let value = self.expression(from, depth);
                let value = if from.is_float { self.without_nan(from, &value) } else { value };
                self.emit(format!("bitcast {from} {value} to {ty}"))
            }
            _ => return None,
        })
    }

    fn condition(&mut self, ty: Type, depth: u32) -> Option<String> {
        let from = self.any_element(ty.len);
        let [a, b] = self.operands(from, depth);
        Some(match (from.is_float, self.rng.u8(..5)) {
            (true, 0) => {
                let classes = (self.rng.u32(..256) << 2 | (3 * self.rng.u32(..2))).to_string();
                self.call(ty, "is.fpclass", &[from], &[(from, &a), (ty.lane().ints(32), &classes)])
            }
            (true, _) => Some(self.word("oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno"))
                .map(|how| self.emit(format!("fcmp {how} {from} {a}, {b}")))?,
            (false, 0) if from.bits <= 64 && from.bits > 1 => {
                let name = format!("{}.with.overflow", self.word("sadd uadd ssub usub smul umul"));
                let pair =
                    self.call(format!("{{ {from}, {ty} }}"), &name, &[from], &[(from, &a), (from, &b)]);
                self.emit(format!("extractvalue {{ {from}, {ty} }} {pair}, 1"))
            }
            (false, _) => Some(self.word("eq ne ugt uge ult ule sgt sge slt sle"))
                .map(|how| self.emit(format!("icmp {how} {from} {a}, {b}")))?,
        })
    }

    fn conversion(&mut self, ty: Type, depth: u32) -> Option<String> {
        let from = Some(self.any_element(ty.len))
            .filter(|from| if from.is_float { ty.bits <= 128 } else { from.bits != ty.bits })?;
        let value = self.expression(from, depth);
        if !from.is_float {
            let how = if from.bits > ty.bits { "trunc" } else { self.word("zext sext") };
            return Some(self.emit(format!("{how} {from} {value} to {ty}")));
        }
        let (how, back) = self.pick(&[("fptosi", "sitofp"), ("fptoui", "uitofp")]);
        if ty.bits < 8 || from.bits == 16 || self.rng.bool() {
            return Some(self.call(ty, &format!("{how}.sat"), &[ty, from], &[(from, &value)]));
        }
        // A number that is sure to be in range. With its eighth bit from the top clear, it cannot round up to the limit.
        let (any, bit) = (self.expression(ty, depth), !(1u128 << (ty.bits - 8)) << (128 - ty.bits));
        let within = self.emit(format!("and {ty} {any}, {}", ty.constant(bit as i128 >> (128 - ty.bits))));
        let number = self.emit(format!("{back} {ty} {within} to {from}"));
        Some(self.emit(format!("{how} {from} {number} to {ty}")))
    }

    fn integer(&mut self, ty: Type, depth: u32) -> Option<String> {
        let (kind, flag) = (self.rng.u8(..14), ty.lane().ints(1));
        if kind == 0 && ty.len == 0 && ty.bits <= 64 && ty.bits.is_power_of_two() {
            let (vector, how) =
                (Type { len: self.length(), ..ty }, self.word("add mul and or xor smin smax umin umax"));
            let value = self.expression(vector, depth);
            return Some(self.call(ty, &format!("vector.reduce.{how}"), &[vector], &[(vector, &value)]));
        }
        let [a, b] = self.operands(ty, depth);
        let (how, b) = match kind {
            _ if ty.bits == 1 => (self.word("add sub mul and or xor"), b),
            1 | 2 if self.rng.bool() => (self.word("shl lshr ashr"), ty.constant(self.rng.u32(..ty.bits))),
            1 | 2 => (
                self.word("shl lshr ashr"),
                self.emit(format!("and {ty} {b}, {}", ty.constant((1 << ty.bits.ilog2()) - 1))),
            ),
            3 if ty.bits <= 128 => (
                self.word("udiv sdiv urem srem"),
                ty.constant(Some(self.number(ty.bits)).filter(|n| !(-1..=0).contains(n))?),
            ),
            4 if ty.bits <= 128 => {
                let even = self.emit(format!("shl {ty} {b}, {}", ty.constant(1)));
                (self.word("udiv sdiv urem srem"), self.emit(format!("or {ty} {even}, {}", ty.constant(2))))
            }
            5 | 6 => {
                let how = self.word("smin smax umin umax sadd.sat uadd.sat ssub.sat usub.sat");
                return Some(self.call(ty, how, &[ty], &[(ty, &a), (ty, &b)]));
            }
            7 => {
                return Some(self.word("abs ctlz cttz"))
                    .map(|how| self.call(ty, how, &[ty], &[(ty, &a), (flag, "false")]));
            }
            8 => {
                return Some(self.word(if ty.bits.is_multiple_of(16) {
                    "ctpop bitreverse bswap"
                } else {
                    "ctpop bitreverse"
                }))
                .map(|how| self.call(ty, how, &[ty], &[(ty, &a)]));
            }
            9 if ty.bits <= 128 => {
                let (how, count, b) =
                    (self.word("fshl fshr"), self.leaf(ty), if self.rng.bool() { &a } else { &b });
                return Some(self.call(ty, how, &[ty], &[(ty, &a), (ty, b), (ty, &count)]));
            }
            10 => {
                return Some(self.word("scmp ucmp"))
                    .map(|how| self.call(ty, how, &[ty, ty], &[(ty, &a), (ty, &b)]));
            }
            _ => (self.word("add sub mul and or xor"), b),
        };
        Some(self.emit(format!("{how} {ty} {a}, {b}")))
    }

    fn float(&mut self, ty: Type, depth: u32) -> Option<String> {
        let kind = self.rng.u8(..10);
        if kind < 3 {
            let from = Some(self.any_element(ty.len)).filter(|&from| from != ty && from.bits <= 128)?;
            let value = self.expression(from, depth);
            let how = if !from.is_float {
                self.word("sitofp uitofp")
            } else if from.bits < ty.bits {
                "fpext"
            } else {
                "fptrunc"
            };
            return Some(self.emit(format!("{how} {from} {value} to {ty}")));
        }
        let [a, b, c] = self.operands(ty, depth);
        Some(match kind {
            3 => self.emit(format!("fneg {ty} {a}")),
            4 => Some(self.word("fabs sqrt floor ceil trunc rint round"))
                .map(|how| self.call(ty, how, &[ty], &[(ty, &a)]))?,
            5 if ty.bits != 16 => self.call(ty, "fma", &[ty], &[(ty, &a), (ty, &b), (ty, &c)]),
            6 => {
                let how = self.word(if matches!(ty.bits, 32 | 64) {
                    "copysign minnum maxnum minimum maximum"
                } else {
                    "copysign minnum maxnum"
                });
                let b = if how == "copysign" { self.without_nan(ty, &b) } else { b };
                let result = self.call(ty, how, &[ty], &[(ty, &a), (ty, &b)]);
                // The sign of the least of two zeros is open.
                if how.ends_with("num") {
                    self.emit(format!("fadd {ty} {result}, zeroinitializer"))
                } else {
                    result
                }
            }
            7 => {
                let holds = Some(self.word("olt ogt oge ult oeq une one"))
                    .map(|how| self.emit(format!("fcmp {how} {ty} {a}, {b}")))?;
                let (yes, no) = self.pick(&[(&a, &b), (&b, &a), (&c, &a)]);
                self.emit(format!("select {} {holds}, {ty} {yes}, {ty} {no}", ty.ints(1)))
            }
            _ => {
                Some(self.word("fadd fsub fmul fdiv")).map(|how| self.emit(format!("{how} {ty} {a}, {b}")))?
            }
        })
    }
}
