//! The intrinsics of x86 that portable code is most likely to hold, and assembly that has no instructions.

use rhomb_ir::{BinaryOp, IntPredicate, Type};

use super::Selector;
use super::lanes::dimensions;
use super::value::{Shape, Val, bits_of, with_bits};
use crate::x64::inst::{Inst, Marks};
use crate::x64::op::Op;

/// The intrinsics that are one instruction on two vectors, by their names without the extension and size.
const TWO_VECTORS: [(&str, Op); 19] = [
    ("pmadd.wd", Op::Pmaddwd),
    ("pmaddw.d", Op::Pmaddwd),
    ("pmadd.ub.sw", Op::Pmaddubsw),
    ("pmaddubs.w", Op::Pmaddubsw),
    ("pmulh.w", Op::Pmulhw),
    ("pmulhu.w", Op::Pmulhuw),
    ("psad.bw", Op::Psadbw),
    ("pavg.b", Op::Pavgb),
    ("pavg.w", Op::Pavgw),
    ("pshuf.b", Op::Pshufb),
    ("packsswb", Op::Packsswb),
    ("packuswb", Op::Packuswb),
    ("packssdw", Op::Packssdw),
    ("packusdw", Op::Packusdw),
    ("min.ps", Op::Minps),
    ("max.ps", Op::Maxps),
    ("min.pd", Op::Minpd),
    ("max.pd", Op::Maxpd),
    ("pmul.dq", Op::Pmuldq),
];

impl Selector<'_> {
    /// `name` is what follows `llvm.x86.`.
    pub(super) fn vendor_intrinsic(&mut self, name: &str, ty: Type) -> Option<Val> {
        let name = name.split_once('.')?.1;
        let name = [".128", ".256", ".512", ".32", ".64"]
            .iter()
            .find_map(|size| name.strip_suffix(size))
            .unwrap_or(name);
        let (from, n_args) = (self.argument_type(0), self.func[self.current].args.len() - 1);
        let plain =
            [("pause", Op::Pause), ("mfence", Op::Mfence), ("lfence", Op::Lfence), ("sfence", Op::Sfence)];
        if let Some(&(_, op)) = plain.iter().find(|row| row.0 == name) {
            self.emit(Inst::of(op));
            return Some(Val::Undefined);
        }
        match (name, self.shape(from)) {
            ("pmovmskb" | "movmsk.ps" | "movmsk.pd", _) => {
                let ([a], ints, len) =
                    (self.call_operands(), with_bits(from, bits_of(from)), dimensions(from).1);
                let a = self.bitcast(from, ints, a);
                let signs = self.compare_ints(IntPredicate::Slt, ints, a, Val::Imm(0));
                let bits = self.mask_bits(len, signs);
                Some(self.resize(Type::int(len), ty, false, bits))
            }
            ("cvtps2dq" | "cvt.ps2dq" | "cvttps2dq" | "cvtt.ps2dq", Shape::Packed(packed)) => {
                let [a] = self.call_operands().map(|a| self.packed_reg(packed, a));
                let op = if name.starts_with("cvtt") { Op::Cvttps2dq } else { Op::Cvtps2dq };
                Some(self.vector(Inst::new(op, packed.size).b(a)).into())
            }
            ("bzhi" | "pdep" | "pext", Shape::Int(bits @ (32 | 64))) => {
                let [a, b] = self.call_operands().map(|operand| self.int_reg(operand));
                let inst = match name {
                    "bzhi" => Inst::new(Op::Bzhi, bits as u8 / 8).b(a).a(b),
                    _ => {
                        Inst::new(if name == "pdep" { Op::Pdep } else { Op::Pext }, bits as u8 / 8).a(a).b(b)
                    }
                };
                Some(self.general(inst).into())
            }
            _ if let Some(op) =
                [("pslli.", BinaryOp::Shl), ("psrli.", BinaryOp::LShr), ("psrai.", BinaryOp::AShr)]
                    .into_iter()
                    .find(|row| name.starts_with(row.0)) =>
            {
                // A count past the width shifts everything out.
                let ([a, count], top) = (self.call_operands(), Val::Imm((bits_of(ty) - 1).into()));
                let is_within = self.compare_ints(IntPredicate::Ule, Type::I32, count, top);
                let count = self.choose(Type::I32, is_within, count, top);
                let count = self.resize(Type::I32, dimensions(ty).0, false, count);
                let count = self.splat(ty, count);
                let shifted = self.binary(op.1, ty, a, count);
                Some(if op.1 == BinaryOp::AShr {
                    shifted
                } else {
                    self.choose(ty, is_within, shifted, Val::Imm(0))
                })
            }
            (_, Shape::Packed(packed)) if n_args == 2 => {
                let &(_, op) = TWO_VECTORS.iter().find(|row| row.0 == name)?;
                let [a, b] = self.call_operands();
                Some(self.packed_op(op, packed, a, b))
            }
            _ => None,
        }
    }

    /// Assembly with nothing but comments and alignment only restrains optimisers. Each of its results must be
    /// tied to an argument, whose value it then has.
    pub(super) fn assembly(&mut self, text: &str, ty: Type) -> Val {
        let mut strings = text.split('"').skip(1).step_by(2);
        let (template, constraints) =
            (strings.next().unwrap_or_default(), strings.next().unwrap_or_default());
        let is_idle = |line: &str| {
            line.is_empty() || line.starts_with('#') || (line.starts_with(".p2align") && !line.contains(';'))
        };
        let operands: Vec<&str> =
            constraints.split(',').filter(|constraint| !constraint.starts_with('~')).collect();
        let is_result = |constraint: &str| constraint.starts_with('=') && !constraint.contains('*');
        let arguments = || operands.iter().filter(|constraint| !is_result(constraint));
        let results = (0..operands.len()).filter(|&k| is_result(operands[k]));
        let tied: Option<Vec<usize>> =
            results.map(|k| arguments().position(|constraint| constraint.parse() == Ok(k))).collect();
        let call = &self.func[self.current];
        let is_plain =
            !operands.iter().any(|constraint| constraint.contains('{') || constraint.starts_with("=*r"))
                && call.labels.is_empty();
        let is_idle = template.split("\\0A").all(|line| is_idle(line.trim_start_matches("\\09").trim()));
        let Some(tied) =
            tied.filter(|tied| is_idle && is_plain && tied.iter().all(|&k| k + 1 < call.args.len()))
        else {
            return self.unsupported("inline assembly");
        };
        self.emit(Inst::of(Op::Nop).marked(Marks::ORDERED));
        match (ty, &tied.iter().map(|&k| self.value(call.args[k + 1])).collect::<Vec<_>>()[..]) {
            (Type::Compound(_), values) => self.group(values),
            (_, &[only]) if self.argument_type(tied[0]) == ty => only,
            (Type::Void, _) => Val::Undefined,
            _ => self.unsupported("inline assembly"),
        }
    }
}
