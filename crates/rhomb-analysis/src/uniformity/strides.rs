//! How a divergent value changes from one lane to the next.

use super::{Cause, Graph, NodeId, Rule};

/// Each case says less than the one before, but for steps of different sizes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stride {
    Uniform,
    /// By this much, modulo the width of its type. Lanes with a step of one element are *consecutive*.
    Step(i64),
    /// By an amount that is the same for all lanes, but known only at run time.
    Strided,
    Varying,
}

impl Stride {
    /// The stride of a value that is `self` in some executions and `other` in others, in all lanes alike.
    fn or(self, other: Self) -> Self {
        if self == other { self } else { self.plus(other).times(None) }
    }

    fn plus(self, other: Self) -> Self {
        match (self, other) {
            (Self::Uniform, stride) | (stride, Self::Uniform) => stride,
            (Self::Varying, _) | (_, Self::Varying) => Self::Varying,
            (Self::Step(a), Self::Step(b)) => a.checked_add(b).map_or(Self::Varying, Self::Step),
            _ => Self::Strided,
        }
    }

    /// Times a constant, or times a uniform value that is not known.
    fn times(self, factor: Option<i64>) -> Self {
        match self {
            _ if factor == Some(0) && self != Self::Uniform => Self::Step(0),
            Self::Step(step) => {
                factor.and_then(|factor| step.checked_mul(factor)).map_or(Self::Strided, Self::Step)
            }
            _ => self,
        }
    }
}

/// The stride of each node. Phis start from the operands that are known, and only ever lose precision.
pub(super) fn strides(graph: &Graph, causes: &[Option<Cause>], users: &[Vec<NodeId>]) -> Vec<Stride> {
    let mut strides: Vec<Option<Stride>> =
        causes.iter().map(|cause| cause.is_none().then_some(Stride::Uniform)).collect();
    let mut waiting: Vec<NodeId> = (0..causes.len()).rev().filter(|&id| causes[id].is_some()).collect();
    while let Some(id) = waiting.pop() {
        let node = &graph.nodes[id];
        let operands = node.operands.iter().map(|&operand| strides[operand]);
        let stride = match (&node.rule, causes[id]) {
            (_, None) => continue,
            (_, Some(Cause::Join(_) | Cause::Exit(_) | Cause::Cycle(_))) => Some(Stride::Varying),
            (Rule::Source(stride), _) => Some(*stride),
            (Rule::Phi { has_constant, .. }, _) => {
                operands.flatten().chain(has_constant.then_some(Stride::Uniform)).reduce(Stride::or)
            }
            (Rule::Sum(factors), _) => operands
                .zip(factors)
                .try_fold(Stride::Uniform, |sum, (own, &factor)| Some(sum.plus(own?.times(Some(factor))))),
            (Rule::Product, _) => operands.collect::<Option<Vec<_>>>().map(|known| match known[..] {
                [own] | [own, Stride::Uniform] | [Stride::Uniform, own] => own.times(None),
                _ => Stride::Varying,
            }),
            _ => Some(Stride::Varying),
        };
        let stride = stride.map(|new| strides[id].map_or(new, |old| old.or(new)));
        if stride.is_some() && stride != strides[id] {
            strides[id] = stride;
            waiting.extend(&users[id]);
        }
    }
    strides.into_iter().map(|stride| stride.unwrap_or(Stride::Varying)).collect()
}
