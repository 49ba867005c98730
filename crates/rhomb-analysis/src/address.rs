//! `getelementptr` as plain byte arithmetic. Array shapes are recovered from offsets, never from types.

use rhomb_ir::{Function, Inst, Module, Op, Type, Value};

/// `constant + sum(scale * value)`, with each value sign-extended.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Offset {
    pub constant: i64,
    pub terms: Vec<(i64, Value)>,
}

impl Offset {
    /// The offset that `indices` select in an array of `source`. `Err` holds an index that is no constant.
    pub fn of_indices(
        module: &Module,
        source: Type,
        indices: impl IntoIterator<Item = Result<i64, Value>>,
    ) -> Option<Self> {
        let (mut offset, mut aggregate) = (Self::default(), None);
        for index in indices {
            let field = index.ok().and_then(|index| usize::try_from(index).ok());
            let member = match aggregate {
                Some(aggregate) => module.types().member(aggregate, field.unwrap_or(0) as u64)?,
                None => source,
            };
            let bytes =
                match (aggregate.zip(field).and_then(|(ty, field)| module.field_offset(ty, field)), index) {
                    (Some(bytes), _) => i64::try_from(bytes).ok()?,
                    (None, Ok(index)) => index.checked_mul(module.size_of(member)?.try_into().ok()?)?,
                    (None, Err(value)) => {
                        offset.terms.push((module.size_of(member)?.try_into().ok()?, value));
                        0
                    }
                };
            offset.constant = offset.constant.checked_add(bytes)?;
            aggregate = Some(member);
        }
        Some(offset)
    }
}

/// How many bytes a scalar `getelementptr` adds to its pointer.
pub fn gep_offset(module: &Module, func: &Function, inst: &Inst) -> Option<Offset> {
    let Op::Gep(source) = inst.op else { return None };
    let indices = inst.args[1..].iter().map(|&index| func.as_int(index).map(|int| int as i64).ok_or(index));
    Offset::of_indices(module, source, indices).filter(|_| inst.ty.is_ptr())
}
