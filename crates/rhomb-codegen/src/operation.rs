//! One operation of the model on scalars or vectors.

use rhomb_ir::{Builder, Flags, Inst, Scalar, Type, Value};
use rhomb_scop::Operation;

/// The suffix that names a type in an overloaded intrinsic, such as `v8f64`.
pub(crate) fn mangled(ty: Type) -> String {
    let element = match ty.element().expect("intrinsics work on scalars and vectors") {
        Scalar::Int(bits) => format!("i{bits}"),
        Scalar::Float(rhomb_ir::FloatKind::BFloat) => "bf16".to_owned(),
        Scalar::Float(rhomb_ir::FloatKind::DoubleDouble) => "ppcf128".to_owned(),
        Scalar::Float(kind) => format!("f{}", kind.bits()),
        Scalar::Ptr(space) => format!("p{space}"),
    };
    if let Type::Vector(_, len) = ty { format!("v{len}{element}") } else { element }
}

/// Emits `operation` with a result of type `ty`. A math function takes scalars only.
pub(crate) fn emit(b: &mut Builder, operation: &Operation, flags: Flags, ty: Type, args: &[Value]) -> Value {
    match operation {
        Operation::Plain(op) => b.push(Inst { flags, ..Inst::new(op.clone(), ty, args.iter().copied()) }),
        Operation::Intrinsic(name) => {
            b.call_with_flags(flags, ty, &format!("llvm.{name}.{}", mangled(ty)), args)
        }
        Operation::Math(name, _) => b.call_with_flags(flags, ty, name, args),
    }
}
