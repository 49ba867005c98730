//! The intrinsics that belong to no target, by their names.

use rhomb_ir::{BinaryOp, Flags, InstId, Type};

use super::Selector;
use super::float::math_name;
use super::lanes::dimensions;
use super::numeric::Extreme;
use super::value::{Val, bits_of, imm};
use crate::x64::inst::{Anchor, Inst, Mem};
use crate::x64::op::Op;
use crate::x64::reg::{RBP, RSP};

/// The name without the types that follow it, such as `.v4i32.p0`.
fn stem(name: &str) -> &str {
    let is_type = |part: &str| {
        let digits = part.trim_start_matches(['v', 'i', 'f', 'p', 'b']);
        digits.len() < part.len() && digits.starts_with(|c: char| c.is_ascii_digit())
    };
    name.match_indices('.').find(|&(at, _)| is_type(&name[at + 1..])).map_or(name, |(at, _)| &name[..at])
}

fn has_no_code(stem: &str) -> bool {
    matches!(
        stem,
        "lifetime.start"
            | "lifetime.end"
            | "assume"
            | "experimental.noalias.scope.decl"
            | "donothing"
            | "sideeffect"
            | "va_end"
            | "var.annotation"
            | "invariant.start"
            | "invariant.end"
            | "fake.use"
            | "clear_cache"
    ) || stem.starts_with("dbg.")
}

pub(super) fn is_without_code(name: &str) -> bool {
    has_no_code(stem(name))
}

impl Selector<'_> {
    /// The first `N` arguments of the current call.
    pub(super) fn call_operands<const N: usize>(&mut self) -> [Val; N] {
        let args = &self.func[self.current].args;
        if args.len() <= N {
            return [self.unsupported("a call of an intrinsic with too few arguments"); N];
        }
        std::array::from_fn(|k| self.value(args[k + 1]))
    }

    pub(super) fn argument_type(&self, position: usize) -> Type {
        self.func[self.current].args.get(position + 1).map_or(Type::I64, |&arg| self.func.type_of(arg))
    }

    pub(super) fn intrinsic(&mut self, id: InstId, name: &str) -> Val {
        let (stem, ty) = (stem(name), self.func[id].ty);
        if has_no_code(stem) {
            return Val::Undefined;
        }
        let result = match (name.strip_prefix("x86."), stem.strip_prefix("vector.reduce.")) {
            (Some(name), _) => self.vendor_intrinsic(name, ty),
            (_, Some(operation)) => self.reduction(operation),
            _ => self
                .memory_intrinsic(stem, ty)
                .or_else(|| self.integer_intrinsic(stem, ty))
                .or_else(|| self.float_intrinsic(stem, ty))
                .or_else(|| self.other_intrinsic(stem, ty)),
        };
        let result = result.unwrap_or_else(|| self.unsupported(format!("the intrinsic `llvm.{name}`")));
        self.settle_test(id, result)
    }

    fn memory_intrinsic(&mut self, stem: &str, ty: Type) -> Option<Val> {
        // Before LLVM 22, masked accesses had an alignment among their operands.
        let has_alignment = self.func[self.current].args.len() == 5;
        match stem {
            "memcpy" | "memmove" | "memset" | "memcpy.inline" | "memset.inline" => {
                self.block_operation(&stem[..stem.find('.').unwrap_or(stem.len())])
            }
            "masked.load" | "masked.gather" => {
                let [address, mask, otherwise] = match has_alignment {
                    true => Some(self.call_operands())
                        .map(|[address, _, mask, otherwise]| [address, mask, otherwise])?,
                    false => self.call_operands(),
                };
                if stem == "masked.gather" {
                    return Some(self.gather(ty, address, mask, otherwise));
                }
                let mem = self.mem(address);
                return Some(if mask == Val::Imm(-1) {
                    self.load(ty, mem)
                } else {
                    self.masked_load(ty, mem, mask, otherwise)
                });
            }
            "masked.store" | "masked.scatter" => {
                let [vector, address, mask] = match has_alignment {
                    true => Some(self.call_operands())
                        .map(|[vector, address, _, mask]| [vector, address, mask])?,
                    false => self.call_operands(),
                };
                if stem == "masked.scatter" {
                    self.scatter(self.argument_type(0), vector, address, mask);
                } else {
                    let mem = self.mem(address);
                    self.masked_store(self.argument_type(0), vector, mem, mask);
                }
            }
            "prefetch" => {
                let [address, _, Val::Imm(locality @ 0..4)] = self.call_operands() else { return None };
                let (op, mem) = (
                    [Op::Prefetchnta, Op::Prefetcht2, Op::Prefetcht1, Op::Prefetcht0][locality as usize],
                    self.mem(address),
                );
                self.emit(Inst::of(op).mem(mem));
            }
            "load.relative" => {
                let [base, offset] = self.call_operands();
                let offset = self.resize(self.argument_type(1), Type::I64, true, offset);
                let entry = self.add(Type::I64, base, offset);
                let entry = self.mem(entry);
                let distance = self.general(Inst::new(Op::Movsxd, 8).mem(entry));
                return Some(self.add(Type::I64, base, distance.into()));
            }
            _ => return None,
        }
        Some(Val::Undefined)
    }

    fn block_operation(&mut self, name: &str) {
        let [to, source, len] = self.call_operands();
        if self.argument_type(0) != Type::PTR || (name != "memset" && self.argument_type(1) != Type::PTR) {
            self.unsupported("a block operation in another address space");
        }
        match (self.resize(self.argument_type(2), Type::I64, false, len), name, source) {
            (Val::Imm(len), "memset", Val::Imm(byte)) if self.is_short_block(len as u64) => {
                let to = self.mem(to);
                self.fill_bytes(to, byte, len as u64);
            }
            (Val::Imm(len), "memcpy" | "memmove", _) if self.is_short_block(len as u64) => {
                let (to, from) = (self.mem(to), self.mem(source));
                self.copy_bytes(to, from, len as u64);
            }
            (len, ..) => {
                let name = ["memset", "memcpy"].into_iter().find(|&known| known == name).unwrap_or("memmove");
                self.call_runtime(
                    name,
                    Type::Void,
                    &[(Type::PTR, to), (self.argument_type(1), source), (Type::I64, len)],
                );
            }
        }
    }

    fn unary(&mut self, ty: Type, operation: impl FnOnce(&mut Self, Type, Val) -> Val) -> Val {
        let [a] = self.call_operands();
        operation(self, ty, a)
    }

    fn integer_intrinsic(&mut self, stem: &str, ty: Type) -> Option<Val> {
        let (signed, from) = (stem.starts_with('s'), self.argument_type(0));
        let arithmetic = [("add.", BinaryOp::Add), ("sub.", BinaryOp::Sub), ("mul.", BinaryOp::Mul)];
        let arithmetic = arithmetic
            .into_iter()
            .find_map(|(name, op)| Some((op, stem.strip_prefix(['s', 'u'])?.strip_prefix(name)?)));
        Some(match (stem, arithmetic) {
            ("abs", _) => self.unary(ty, Self::absolute),
            ("ctpop", _) => self.unary(ty, Self::count_ones),
            ("bswap", _) => self.unary(ty, Self::swap_bytes),
            ("bitreverse", _) => self.unary(ty, Self::reverse_bits),
            ("ctlz" | "cttz", _) => {
                let [a, is_nonzero] = self.call_operands();
                self.count_zeros(stem == "ctlz", ty, a, is_nonzero != Val::Imm(0))
            }
            ("experimental.cttz.elts", _) if bits_of(from) == 1 => {
                let ([mask], len) = (self.call_operands(), dimensions(from).1);
                let bits = self.mask_bits(len, mask);
                let count = self.count_zeros(false, Type::int(len), bits, false);
                self.resize(Type::int(len), ty, false, count)
            }
            ("fshl" | "fshr", _) => {
                let [high, low, count] = self.call_operands();
                self.funnel_shift(stem == "fshl", ty, high, low, count)
            }
            ("scmp" | "ucmp", _) => {
                let [a, b] = self.call_operands();
                self.three_way(signed, from, ty, a, b)
            }
            (_, Some((op, "with.overflow"))) => {
                let [a, b] = self.call_operands();
                let pair = self.with_overflow(op, signed, from, a, b);
                self.group(&pair)
            }
            (_, Some((op @ (BinaryOp::Add | BinaryOp::Sub), "sat"))) => {
                let [a, b] = self.call_operands();
                self.saturating(op, signed, ty, a, b)
            }
            _ => {
                let (extreme, [a, b]) = (Extreme::named(stem)?, self.call_operands());
                self.any_extreme(extreme, ty, a, b)
            }
        })
    }

    fn float_intrinsic(&mut self, stem: &str, ty: Type) -> Option<Val> {
        const ROUNDINGS: [(&str, u8); 6] =
            [("roundeven", 8), ("floor", 9), ("ceil", 10), ("trunc", 11), ("rint", 4), ("nearbyint", 12)];
        let (inst, from) = (&self.func[self.current], self.argument_type(0));
        Some(match stem {
            "fmuladd" | "fma" if inst.args.len() == 4 => {
                self.multiply_add_call(ty, stem == "fma", &inst.args[1..])
            }
            "sqrt" => self.unary(ty, Self::square_root),
            "fabs" => self.unary(ty, |this, ty, a| this.copy_sign(ty, a, Val::Imm(0))),
            "copysign" => {
                let [magnitude, signed] = self.call_operands();
                self.copy_sign(ty, magnitude, signed)
            }
            "sin" | "cos" | "tan" | "asin" | "acos" | "atan" | "sinh" | "cosh" | "tanh" | "exp" | "exp2"
            | "exp10" | "log" | "log2" | "log10" | "round" => {
                self.unary(ty, |this, ty, a| this.math_function(stem, ty, [a]))
            }
            "pow" | "atan2" => {
                let args = self.call_operands::<2>();
                self.math_function(stem, ty, args)
            }
            "lround" | "llround" | "lrint" | "llrint" if bits_of(from) > 16 && bits_of(ty) <= 64 => {
                let args = self.call_operands();
                self.by_lanes(from, ty, args, |this, from, [a]| {
                    this.call_runtime(math_name(stem, from), Type::I64, &[(from, a)])
                })
            }
            "powi" | "ldexp" if bits_of(ty) > 16 && self.argument_type(1) == Type::I32 => {
                let [a, exponent] = self.call_operands();
                self.by_lanes(ty, ty, [a], |this, ty, [a]| {
                    let name = if stem == "ldexp" {
                        math_name(stem, ty)
                    } else {
                        format!("__powi{}2", super::cast::mode(ty))
                    };
                    this.call_runtime(name, ty, &[(ty, a), (Type::I32, exponent)])
                })
            }
            "frexp" | "modf" if matches!(from, Type::Scalar(_)) && bits_of(from) > 16 => {
                let ([a], second) = (self.call_operands(), self.stack_object(16, 16));
                let first = self.call_runtime(
                    math_name(stem, from),
                    from,
                    &[(from, a), (Type::PTR, Val::Address(second))],
                );
                let second = self.load(if stem == "frexp" { Type::I32 } else { from }, second);
                self.group(&[first, second])
            }
            "sincos" => {
                let args = self.call_operands::<1>();
                let pair = ["sin", "cos"].map(|name| self.math_function(name, from, args));
                self.group(&pair)
            }
            "fptosi.sat" | "fptoui.sat" => {
                self.unary(ty, |this, ty, a| this.saturating_conversion(stem == "fptosi.sat", from, ty, a))
            }
            "is.fpclass" => {
                let [a, Val::Imm(classes)] = self.call_operands() else { return None };
                self.is_in_classes(from, a, classes)
            }
            _ => {
                let &(name, mode) = ROUNDINGS.iter().find(|(name, _)| *name == stem)?;
                self.unary(ty, |this, ty, a| this.round(name, mode, ty, a))
            }
        })
    }

    fn reduction(&mut self, name: &str) -> Option<Val> {
        use BinaryOp::*;
        let plain = [Add, Mul, And, Or, Xor, FAdd, FMul].into_iter().find(|op| op.keyword() == name);
        if let Some(op @ (FAdd | FMul)) = plain {
            let ([start, vector], ty) = (self.call_operands(), self.argument_type(1));
            let lanes = match self.func[self.current].flags.intersects(Flags::REASSOC | Flags::FAST) {
                true => vec![self.reduce(ty, vector, &|this, ty, a, b| this.binary(op, ty, a, b))],
                false => self.lanes(ty, vector),
            };
            return Some(
                lanes.into_iter().fold(start, |total, lane| self.binary(op, dimensions(ty).0, total, lane)),
            );
        }
        let ([vector], ty) = (self.call_operands(), self.argument_type(0));
        Some(match plain {
            Some(op @ (And | Or | Xor)) if bits_of(ty) == 1 => self.reduce_mask(op, dimensions(ty).1, vector),
            Some(op) => self.reduce(ty, vector, &|this, ty, a, b| this.binary(op, ty, a, b)),
            None => {
                let extreme = Extreme::named(name)?;
                self.reduce(ty, vector, &|this, ty, a, b| this.any_extreme(extreme, ty, a, b))
            }
        })
    }

    fn other_intrinsic(&mut self, stem: &str, ty: Type) -> Option<Val> {
        match stem {
            "expect"
            | "expect.with.probability"
            | "threadlocal.address"
            | "launder.invariant.group"
            | "strip.invariant.group"
            | "ptr.annotation"
            | "annotation"
            | "ssa.copy"
            | "arithmetic.fence"
            | "canonicalize" => return Some(self.call_operands::<1>()[0]),
            "is.constant" => return Some(Val::Imm(0)),
            "allow.runtime.check" | "allow.ubsan.check" | "public.type.test" => return Some(Val::Imm(-1)),
            "objectsize" => return Some(Val::Imm(-i64::from(self.call_operands::<2>()[1] == Val::Imm(0)))),
            "ptrmask" => {
                let [pointer, mask] = self.call_operands();
                return Some(self.and(ty, pointer, mask));
            }
            "eh.typeid.for" => {
                let caught = *self.func[self.current].args.get(1)?;
                return Some(imm(32, self.type_number(caught).into()));
            }
            "frameaddress" | "returnaddress" => {
                let [Val::Imm(depth @ 0..256)] = self.call_operands() else { return None };
                self.machine.needs.frame_pointer = true;
                let own = self.general(Inst::new(Op::Mov, 8).b(RBP));
                let frame =
                    (0..depth).fold(own, |frame, _| self.general(Inst::new(Op::Mov, 8).mem(Mem::at(frame))));
                return Some(if stem == "frameaddress" {
                    frame.into()
                } else {
                    self.load(Type::PTR, Mem::at(frame).plus(8))
                });
            }
            "vector.extract" | "vector.reverse" if matches!(self.argument_type(0), Type::Vector(..)) => {
                let (from, len) = (self.argument_type(0), dimensions(ty).1);
                let (vector, chosen): (_, Vec<_>) = if stem == "vector.reverse" {
                    (self.call_operands::<1>()[0], (0..len).rev().map(Some).collect())
                } else {
                    let [vector, Val::Imm(start)] = self.call_operands() else { return None };
                    (vector, (0..len).map(|k| k.checked_add(start as u32)).collect())
                };
                return Some(self.rearrange(from, &[vector], &chosen));
            }
            "thread.pointer" => return Some(self.load(Type::PTR, Mem::anchored(Anchor::Thread))),
            "stacksave" => return Some(self.general(Inst::new(Op::Mov, 8).b(RSP)).into()),
            "stackrestore" => {
                let [saved] = self.call_operands();
                let saved = self.int_reg(saved);
                self.machine.needs.is_dynamic = true;
                self.emit(Inst::new(Op::Mov, 8).dst(RSP).b(saved));
            }
            "va_start" => {
                let [list] = self.call_operands().map(|list| self.mem(list));
                self.start_variadic(list);
            }
            "va_copy" => {
                let [to, from] = self.call_operands().map(|list| self.mem(list));
                self.copy_bytes(to, from, 24);
            }
            "trap" | "ubsantrap" => self.emit(Inst::of(Op::Ud2)),
            "debugtrap" => self.emit(Inst::of(Op::Int3)),
            _ => return None,
        }
        Some(Val::Undefined)
    }
}
