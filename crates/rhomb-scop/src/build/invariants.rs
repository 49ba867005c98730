//! The table of invariant values and parameters. Equal computations and loads share one entry.

use cranelift_entity::{EntityRef, PrimaryMap};
use rhomb_analysis::{CallKind, classify_call};
use rhomb_ir::{BlockId, Constant, ConstantKind, Function, Inst, Module, Op, Set, Type, Value};
use rhomb_schedule::vars;
use rhomb_sets::Var;

use super::{Scope, Source};
use crate::{Invariant, InvariantId, Operation, Param, Polynomial};

/// An invariant computation inside a nest is followed through this many operations.
const MAX_SIZE: usize = 64;

/// The variables from this one on stand for bases. They occur only in the polynomials of pointers.
const FIRST_BASE: usize = 1 << 19;

/// What an address is an offset from.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Base {
    pub pointer: InvariantId,
    /// If present, `pointer` leads to a table of pointers to rows, and the base is the entry at this offset.
    pub row: Option<Polynomial>,
}

impl Base {
    /// What all bases of one array have in common.
    pub fn array(&self) -> (InvariantId, bool) {
        (self.pointer, self.row.is_some())
    }
}

#[derive(Default)]
pub(super) struct Table {
    bases: Set<Base>,
    invariants: Set<Invariant>,
    params: Set<Param>,
    /// Parameters that stand for sums of others.
    pub sums: Vec<(Var, Polynomial)>,
    /// The block of each load that an invariant stands for.
    pub load_sites: Vec<(InvariantId, BlockId)>,
}

/// The sizes of a table's lists at some time.
pub(super) struct Mark([usize; 5]);

/// What a pure instruction or a known call computes, and from which operands.
pub(super) fn operation<'a>(
    module: &Module,
    func: &Function,
    inst: &'a Inst,
) -> Option<(Operation, &'a [Value])> {
    match classify_call(module, func, inst) {
        CallKind::Lanewise(name) => Some((Operation::Intrinsic(name), inst.call_args())),
        CallKind::Math(name, errno) => Some((Operation::Math(name, errno), inst.call_args())),
        _ => inst.is_pure().then(|| (Operation::Plain(inst.op.clone()), &inst.args[..])),
    }
}

/// The alignment that a load or store of `ty` promises.
pub(super) fn alignment(module: &Module, inst: &Inst, ty: Type) -> u64 {
    match inst.op {
        Op::Load { align: Some(align), .. } | Op::Store { align: Some(align), .. } => align,
        _ => module.align_of(ty).unwrap_or(1),
    }
}

impl Table {
    pub fn get(&self, id: InvariantId) -> &Invariant {
        &self.invariants[id.index()]
    }

    pub fn type_of(&self, func: &Function, id: InvariantId) -> Type {
        match *self.get(id) {
            Invariant::Input(value) => func.type_of(value),
            Invariant::Compute { ty, .. } | Invariant::Load { ty, .. } => ty,
        }
    }

    pub fn intern(&mut self, invariant: Invariant) -> InvariantId {
        InvariantId::new(self.invariants.insert_full(invariant).0)
    }

    pub fn param(&mut self, param: Param) -> Var {
        vars::param(self.params.insert_full(param).0)
    }

    pub fn base_var(&mut self, base: Base) -> Var {
        vars::param(FIRST_BASE + self.bases.insert_full(base).0)
    }

    pub fn base(&self, var: Var) -> Option<&Base> {
        self.bases.get_index(var.index().checked_sub(FIRST_BASE)?)
    }

    pub fn params(&self) -> impl Iterator<Item = (Var, &Param)> {
        self.params.iter().enumerate().map(|(index, param)| (vars::param(index), param))
    }

    /// The last invariant that must be known for a parameter to be.
    pub fn last_input(&self, param: Var) -> Option<InvariantId> {
        match &self.params[param.index()] {
            Param::Value(id) => Some(*id),
            Param::Product(factors) => factors.iter().filter_map(|&factor| self.last_input(factor)).max(),
        }
    }

    pub fn mark(&self) -> Mark {
        Mark([
            self.sums.len(),
            self.bases.len(),
            self.invariants.len(),
            self.params.len(),
            self.load_sites.len(),
        ])
    }

    /// Forgets all that was added since `mark`.
    pub fn rewind(&mut self, Mark([sums, bases, invariants, params, load_sites]): Mark) {
        self.sums.truncate(sums);
        self.bases.truncate(bases);
        self.invariants.truncate(invariants);
        self.params.truncate(params);
        self.load_sites.truncate(load_sites);
    }

    /// `value` as an invariant, if all that it depends on is outside the nest or loaded from a fixed address.
    pub fn hoist(&mut self, scope: Scope, value: Value) -> Option<InvariantId> {
        let mark = self.mark();
        let hoisted = self.hoist_within(scope, value, &mut { MAX_SIZE });
        if hoisted.is_none() {
            self.rewind(mark);
        }
        hoisted
    }

    fn hoist_within(&mut self, scope: Scope, value: Value, fuel: &mut usize) -> Option<InvariantId> {
        let Some((id, block)) = scope.inner(value) else { return Some(self.intern(Invariant::Input(value))) };
        *fuel = fuel.checked_sub(1)?;
        let (module, func) = (scope.source.module, scope.source.func);
        let (inst, ty) = (&func[id], func[id].ty);
        matches!(ty, Type::Scalar(_)).then_some(())?;
        if let Op::Load { .. } = inst.op {
            (func.type_of(inst.args[0]) == Type::PTR).then_some(())?;
            let address = self.hoist_within(scope, inst.args[0], fuel)?;
            let load = self.intern(Invariant::Load { address, ty, align: alignment(module, inst, ty) });
            self.load_sites.push((load, block));
            return Some(load);
        }
        let (operation, args) = operation(module, func, inst)
            .filter(|(operation, _)| !matches!(operation, Operation::Math(..)))?;
        let args = args.iter().map(|&arg| self.hoist_within(scope, arg, fuel)).collect::<Option<_>>()?;
        Some(self.intern(Invariant::Compute { operation, flags: inst.flags.fast_math(), ty, args }))
    }

    /// The name that an invariant has in the source or the IR, if it has one that sets can print.
    pub fn name(&self, source: Source, id: InvariantId) -> Option<String> {
        let Source { module, func, .. } = source;
        let name = match *self.get(id) {
            Invariant::Input(value)
                if let Some(Constant { kind: ConstantKind::Global(name), .. }) = func.as_constant(value) =>
            {
                Some(&**name)
            }
            Invariant::Input(value @ Value::Arg(index)) => {
                module.variable_name(func, value).or(func.signature.params[index as usize].name.as_deref())
            }
            Invariant::Input(value @ Value::Inst(id)) => {
                module.variable_name(func, value).or(func[id].name.as_deref())
            }
            _ => None,
        };
        name.filter(|name| name.starts_with(|c: char| c.is_ascii_alphabetic()))
            .map(|name| name.replace(|c: char| !c.is_ascii_alphanumeric(), "_"))
    }

    pub fn param_names(&self, source: Source) -> Vec<String> {
        let mut names: Vec<String> = Vec::new();
        for (index, param) in self.params.iter().enumerate() {
            let own = if let Param::Value(id) = param { self.name(source, *id) } else { None };
            let is_free = |name: &String| {
                !(names.contains(name)
                    || name.starts_with(['p', 'i', 'o', 'c']) && name.ends_with(|c: char| c.is_ascii_digit()))
            };
            names.push(own.filter(is_free).unwrap_or_else(|| format!("p{index}")));
        }
        names
    }

    pub fn finish(self) -> (PrimaryMap<InvariantId, Invariant>, Vec<Param>) {
        (self.invariants.into_iter().collect(), self.params.into_iter().collect())
    }
}
