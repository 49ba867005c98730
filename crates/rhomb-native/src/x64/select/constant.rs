//! Constants, the pool, and the addresses of symbols.

use rhomb_ir::{ConstId, ConstantKind, Data, Link, Place, SymbolId, ThreadModel, Type, Value};

use super::Selector;
use super::value::{Shape, Val, bits_of, imm};
use crate::code::{Relocation, Target};
use crate::x64::inst::{Anchor, Inst, Marks, Mem};
use crate::x64::machine::{Fixed, Variable};
use crate::x64::op::Op;
use crate::x64::reg::RAX;

impl Selector<'_> {
    pub(super) fn constant(&mut self, id: ConstId) -> Val {
        if let Some(&Some(known)) = self.constants.get(id.index()) {
            return known;
        }
        let n_insts = self.machine.insts.len();
        let constant = self.func.as_constant(Value::Const(id)).expect("a constant's id");
        let value = match &constant.kind {
            ConstantKind::Int(number) => return self.number(constant.ty, *number),
            ConstantKind::Zero => return Val::Imm(0),
            ConstantKind::Undef | ConstantKind::Poison => return Val::Undefined,
            ConstantKind::Global(name) => match self.module.find_symbol(name) {
                Some(symbol) => self.symbol_address(symbol),
                None => self.unsupported(format!("a use of `@{name}`, which is never declared")),
            },
            ConstantKind::Gep { text, .. } | ConstantKind::Text(text) => {
                let data = self.evaluate(constant.ty, text);
                self.constant_at(&data, 0, constant.ty)
            }
        };
        // What took instructions is made anew for each use, which those instructions might not dominate.
        if self.machine.insts.len() == n_insts {
            self.constants.resize(self.constants.len().max(id.index() + 1), None);
            self.constants[id.index()] = Some(value);
        }
        value
    }

    pub(super) fn evaluate(&mut self, ty: Type, text: &str) -> Data {
        self.module.evaluate(ty, text).unwrap_or_else(|error| {
            self.unsupported(format!("a constant ({})", error.message));
            Data::default()
        })
    }

    /// The value of type `ty` that starts at bit `start` of `data`.
    fn constant_at(&mut self, data: &Data, start: u64, ty: Type) -> Val {
        let links_within =
            |bits: u64| data.links.iter().find(|link| (start..start + bits).contains(&(8 * link.offset)));
        let bytes = |len: u32, size: u8| {
            let own = data.bytes.iter().copied().skip((start / 8) as usize).take(len as usize);
            own.chain(std::iter::repeat(0)).take(size.into()).collect::<Vec<u8>>()
        };
        let (lane, len) = (bits_of(ty), if let Type::Vector(_, len) = ty { len } else { 1 });
        let lane_at = |k: u32| start + u64::from(k) * u64::from(lane);
        let is_splat = || (1..len).all(|k| data.bits(lane_at(k), lane) == data.bits(start, lane));
        match self.shape(ty) {
            Shape::Int(bits) if let Some(link) = links_within(bits.into()) => self.link(link),
            Shape::Float(_) if lane > 64 => Val::Pooled(self.pool(&bytes(16, 16))),
            Shape::Packed(packed) if links_within(8 * u64::from(packed.bytes())).is_some() => {
                let lanes: Vec<Val> = (0..len)
                    .map(|k| self.constant_at(data, lane_at(k), Type::Scalar(packed.element)))
                    .collect();
                self.join_lanes(ty, &lanes)
            }
            Shape::Packed(packed) if !is_splat() => {
                Val::Pooled(self.pool(&bytes(packed.bytes(), packed.size)))
            }
            Shape::Mask(_) if !is_splat() => {
                let bits = self.constant_at(data, start, Type::int(len));
                self.mask_from_bits(len, bits)
            }
            Shape::Split => {
                let whole = self.build(ty, |this, _, offset, ty| this.constant_at(data, start + offset, ty));
                let is_uniform =
                    matches!(ty, Type::Vector(..)) && lane <= 64 && data.links.is_empty() && is_splat();
                if is_uniform { self.member(whole, 0) } else { whole }
            }
            _ => imm(lane, data.bits(start, lane) as i64),
        }
    }

    fn link(&mut self, link: &Link) -> Val {
        let plus = self.place(&link.plus);
        let sum = self.offset_address(plus, link.addend);
        let Some(minus) = &link.minus else { return sum };
        let minus = self.place(minus);
        self.subtract(Type::I64, sum, minus)
    }

    fn place(&mut self, place: &Place) -> Val {
        let Some(name) = &place.block else { return self.symbol_address(place.symbol) };
        if self.input.symbols.function(place.symbol).map(|function| function.id)
            != Some(self.input.function.id)
        {
            return self.unsupported("the address of a block of another function");
        }
        Val::Address(Mem::anchored(Anchor::Label(self.named_edge(name) as u32)))
    }

    /// The offset in the pool of these bytes, whose number is a power of two and their alignment.
    pub(super) fn pool(&mut self, bytes: &[u8]) -> u32 {
        if let Some(&offset) = self.pooled.get(bytes) {
            return offset;
        }
        let pool = &mut self.machine.pool;
        let offset = pool.len().next_multiple_of(bytes.len());
        pool.resize(offset, 0);
        pool.extend(bytes);
        self.pooled.insert(bytes.to_vec(), offset as u32);
        offset as u32
    }

    pub(super) fn reference(&mut self, target: Target, kind: Relocation) -> Mem {
        self.machine.references.push((target, kind));
        Mem::anchored(Anchor::Reference(self.machine.references.len() as u32 - 1))
    }

    fn symbol_address(&mut self, symbol: SymbolId) -> Val {
        let (symbols, target) = (self.input.symbols, Target::Symbol(symbol));
        let load = |mem| Inst::new(Op::Mov, 8).mem(mem);
        let Some(model) = symbols.thread_model(symbol) else {
            if symbols.is_near(symbol) {
                return Val::Address(self.reference(target, Relocation::Relative(4)));
            }
            let cell = self.reference(target, Relocation::Cell);
            return self.general(load(cell).marked(Marks::CONSTANT)).into();
        };
        if let ThreadModel::GeneralDynamic | ThreadModel::LocalDynamic = model {
            let (index, result) =
                (self.reference(target, Relocation::ThreadIndex), self.variable(Variable::GENERAL));
            self.machine.needs.has_calls = true;
            self.emit_pinned(Inst::of(Op::ThreadAddress).mem(index), &[Fixed::output(result, RAX)]);
            return result.into();
        }
        let thread = self.general(load(Mem::anchored(Anchor::Thread)).marked(Marks::CONSTANT));
        if model == ThreadModel::LocalExec {
            let offset = self.reference(target, Relocation::ThreadOffset);
            return self.general(Inst::new(Op::Lea, 8).mem(Mem { base: thread, ..offset })).into();
        }
        // Linkers rewrite this load, and know it only as a `mov` or an `add`.
        let cell = self.reference(target, Relocation::ThreadOffsetCell);
        let offset = self.general(load(cell).marked(Marks::ORDERED));
        self.add(Type::I64, thread.into(), offset.into())
    }
}
