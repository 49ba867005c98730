//! Appending instructions to a function.

use itertools::Itertools;

use crate::write::flag_keywords;
use crate::{
    BinaryOp, BlockId, Call, CastOp, ConstantKind, Flags, Function, Inst, IntPredicate, Op, Scalar, Template,
    Type, Types, Value,
};

/// Appends instructions to `block`.
pub struct Builder<'a> {
    pub func: &'a mut Function,
    pub types: &'a Types,
    pub block: BlockId,
}

impl Builder<'_> {
    pub fn push(&mut self, inst: Inst) -> Value {
        Value::Inst(self.func.append(self.block, inst))
    }

    pub fn type_of(&self, value: Value) -> Type {
        self.func.type_of(value)
    }

    pub fn i64(&mut self, value: i64) -> Value {
        self.func.int(Type::I64, value.into())
    }

    pub fn bool(&mut self, value: bool) -> Value {
        self.func.int(Type::BOOL, value.into())
    }

    /// The zero of any type.
    pub fn zero(&mut self, ty: Type) -> Value {
        if ty.int_bits().is_some() {
            self.func.int(ty, 0)
        } else {
            self.func.constant(ty, ConstantKind::Zero)
        }
    }

    /// A constant vector of integers.
    pub fn int_vector(&mut self, bits: u32, elements: impl IntoIterator<Item = i64>) -> Value {
        let elements = elements.into_iter().map(|element| format!("i{bits} {element}")).collect_vec();
        let ty = Type::Vector(Scalar::Int(bits), elements.len() as u32);
        self.func.constant(ty, ConstantKind::Text(format!("<{}>", elements.join(", ")).into()))
    }

    pub fn binary(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        self.push(Inst::new(Op::Binary(op), self.type_of(a), [a, b]))
    }

    pub fn icmp(&mut self, predicate: IntPredicate, a: Value, b: Value) -> Value {
        let ty = self.types.with_element(self.type_of(a), Scalar::Int(1));
        self.push(Inst::new(Op::ICmp(predicate), ty, [a, b]))
    }

    pub fn select(&mut self, condition: Value, yes: Value, no: Value) -> Value {
        self.push(Inst::new(Op::Select, self.type_of(yes), [condition, yes, no]))
    }

    pub fn cast(&mut self, op: CastOp, value: Value, ty: Type) -> Value {
        if self.type_of(value) == ty { value } else { self.push(Inst::new(Op::Cast(op), ty, [value])) }
    }

    /// `pointer` moved by `bytes`; a vector of pointers if `bytes` is a vector.
    pub fn offset(&mut self, pointer: Value, bytes: Value) -> Value {
        let ty = self.types.with_element(self.type_of(bytes), Scalar::Ptr(0));
        self.push(Inst::new(Op::Gep(Type::I8), ty, [pointer, bytes]))
    }

    /// A stack slot, placed at the start of the entry block.
    pub fn alloca(&mut self, allocated: Type, align: u64) -> Value {
        let inst = Inst::new(Op::Alloca { allocated, align: Some(align) }, Type::PTR, []);
        Value::Inst(self.func.insert(self.func.entry(), 0, inst))
    }

    pub fn load(&mut self, ty: Type, address: Value, align: u64) -> Value {
        self.push(Inst::new(Op::Load { align: Some(align), ordering: None }, ty, [address]))
    }

    pub fn store(&mut self, value: Value, address: Value, align: u64) {
        self.push(Inst::new(Op::Store { align: Some(align), ordering: None }, Type::Void, [value, address]));
    }

    pub fn extract_element(&mut self, vector: Value, lane: u32) -> Value {
        let element = self.type_of(vector).element().expect("a vector");
        let lane = self.i64(lane.into());
        self.push(Inst::new(Op::ExtractElement, Type::Scalar(element), [vector, lane]))
    }

    /// A vector of the given scalars.
    pub fn vector(&mut self, elements: &[Value]) -> Value {
        let ty = Type::Vector(self.type_of(elements[0]).element().expect("a scalar"), elements.len() as u32);
        let mut vector = self.func.constant(ty, ConstantKind::Poison);
        for (&element, lane) in elements.iter().zip(0..) {
            let lane = self.i64(lane);
            vector = self.push(Inst::new(Op::InsertElement, ty, [vector, element, lane]));
        }
        vector
    }

    /// Picks `lanes` from the concatenation of `a` and `b`.
    pub fn shuffle(&mut self, a: Value, b: Value, lanes: impl IntoIterator<Item = u32>) -> Value {
        let mask = self.int_vector(32, lanes.into_iter().map(i64::from));
        let ty = self.types.with_element(self.type_of(mask), self.type_of(a).element().expect("a vector"));
        self.push(Inst::new(Op::ShuffleVector, ty, [a, b, mask]))
    }

    /// A vector with `scalar` in each of `len` lanes.
    pub fn splat(&mut self, scalar: Value, len: u32) -> Value {
        let single = self.vector(&[scalar]);
        self.shuffle(single, single, (0..len).map(|_| 0))
    }

    /// Calls the function named `callee`. The writer declares it if the module does not.
    pub fn call(&mut self, ret: Type, callee: &str, args: &[Value]) -> Value {
        self.call_with_flags(Flags::empty(), ret, callee, args)
    }

    /// Like [`Self::call`], with fast-math flags.
    pub fn call_with_flags(&mut self, flags: Flags, ret: Type, callee: &str, args: &[Value]) -> Value {
        let holes = args.iter().map(|_| Template::TYPED_VALUE).join(", ");
        let text =
            format!("call{} {} {}({holes})", flag_keywords(flags), self.types.show(ret), Template::VALUE);
        let call = Call { template: Template(text.into()), n_args: args.len() as u32, attributes: "".into() };
        let callee = self.func.constant(Type::PTR, ConstantKind::Global(callee.into()));
        self.push(Inst {
            flags,
            ..Inst::new(Op::Call(call), ret, [callee].into_iter().chain(args.iter().copied()))
        })
    }

    pub fn phi(&mut self, entries: &[(Value, BlockId)]) -> Value {
        let mut phi = Inst::new(Op::Phi, self.type_of(entries[0].0), entries.iter().map(|entry| entry.0));
        phi.labels.extend(entries.iter().map(|entry| entry.1));
        self.push(phi)
    }

    pub fn jump(&mut self, to: BlockId) {
        self.push(Inst::jump(to));
    }

    pub fn branch(&mut self, condition: Value, yes: BlockId, no: BlockId) {
        self.push(Inst { labels: [yes, no].into(), ..Inst::new(Op::Br, Type::Void, [condition]) });
    }

    pub fn ret(&mut self, value: Option<Value>) {
        self.push(Inst::new(Op::Ret, Type::Void, value));
    }
}
