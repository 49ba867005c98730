//! What a statement's accesses and operations say about how to run it.

use std::cell::LazyCell;

use cranelift_entity::PrimaryMap;
use itertools::{Itertools, iproduct};
use rhomb_analysis::uniformity::Stride;
use rhomb_ir::{Scalar, Type};
use rhomb_schedule::vars;
use rhomb_scop::{Access, Array, ArrayId, Body, Lanes, Node, NodeId, NodeKind, Storage};
use rhomb_sets::{Aff, Budget, Int, OverBudget, Polyhedron};

pub(crate) type Arrays = PrimaryMap<ArrayId, Array>;

/// The weight of a division or square root, in ordinary operations.
const SLOW_OPERATION: usize = 8;

/// How an address changes when an iterator grows by one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Motion {
    Fixed,
    /// To a neighbouring element, in either direction.
    Adjacent,
    Strided,
}

pub(crate) fn bytes(ty: Type) -> i64 {
    match ty.element() {
        Some(Scalar::Int(bits)) => bits.div_ceil(8).into(),
        Some(Scalar::Float(kind)) => (kind.bits() / 8).into(),
        _ => 8,
    }
}

pub(crate) fn mentions(access: &Access, depth: usize) -> bool {
    access.subscripts.iter().any(|subscript| subscript.uses(vars::iterator(depth)))
}

/// Whether iterators move an access both from row to row and within one.
pub(crate) fn is_two_dimensional(access: &Access) -> bool {
    matches!(&access.subscripts[..], [first, .., last] if [first, last].iter().all(|own| own.mentions(vars::is_iterator)))
}

/// How many bytes a load or store moves, if that is a constant. A temporary is laid out to suit its loops.
fn step(arrays: &Arrays, node: &Node, depth: usize) -> Option<Int> {
    let Some(access) = node.place().filter(|access| mentions(access, depth)) else { return Some(Int::ZERO) };
    let Storage::Memory { strides, row_pointers, .. } = &arrays[access.array].storage else {
        return Some(bytes(node.ty).into());
    };
    let var = vars::iterator(depth);
    (!(*row_pointers && access.subscripts[0].uses(var))).then_some(())?;
    let mut moving = access.subscripts.iter().zip(strides).filter(|(subscript, _)| subscript.uses(var));
    let step = moving.try_fold(Int::ZERO, |step, (subscript, stride)| {
        (stride.params.is_empty() && !subscript.divides(|other| other == var))
            .then(|| step + subscript.coefficient(var) * stride.bytes)
    });
    step.map(|step| step.abs()).filter(|step| *step != 0)
}

/// The motion of a load or store; `Fixed` for other nodes.
pub(crate) fn motion(arrays: &Arrays, node: &Node, depth: usize) -> Motion {
    match step(arrays, node, depth) {
        Some(step) if step == 0 => Motion::Fixed,
        Some(step) if step == bytes(node.ty) => Motion::Adjacent,
        _ => Motion::Strided,
    }
}

/// Whether a load skips so few elements that shuffles can pick its own from whole vectors.
pub(crate) fn is_interleaved(arrays: &Arrays, node: &Node, depth: usize) -> bool {
    !node.is_store()
        && step(arrays, node, depth)
            .is_some_and(|step| (2..=crate::MAX_INTERLEAVE).any(|count| step == count * bytes(node.ty)))
}

/// For each node, whether its value changes with an iterator.
pub(crate) fn varying(body: &Body, depth: usize) -> Vec<bool> {
    spread(body, |_, node| match &node.kind {
        NodeKind::Index(index) => index.mentions(|var| var == vars::iterator(depth)),
        _ => node.place().is_some_and(|access| mentions(access, depth)),
    })
}

/// The number of indirect accesses that are neither uniform nor contiguous along an iterator.
pub(crate) fn gathers(body: &Body, depth: usize) -> usize {
    let strides = LazyCell::new(|| {
        body.strides(&Lanes { counter: vars::iterator(depth), iterators: &[], is_private: &|_| false })
    });
    let is_gather = |node: &&Node| {
        node.offset()
            .is_some_and(|offset| ![Stride::Uniform, Stride::Step(bytes(node.ty))].contains(&strides[offset]))
    };
    body.nodes.iter().filter(is_gather).count()
}

/// For each node, whether it or something that it uses is a source.
pub(crate) fn spread(body: &Body, is_source: impl Fn(NodeId, &Node) -> bool) -> Vec<bool> {
    let mut reached = Vec::with_capacity(body.nodes.len());
    for (id, node) in body.nodes.iter().enumerate() {
        reached.push(is_source(id, node) || node.inputs().any(|input| reached[input]));
    }
    reached
}

/// The weighted number of operations.
pub(crate) fn work(body: &Body) -> usize {
    body.nodes
        .iter()
        .filter_map(Node::operation)
        .map(|operation| if operation.is_slow() { SLOW_OPERATION } else { 1 })
        .sum()
}

pub(crate) fn has_calls(body: &Body) -> bool {
    body.nodes.iter().filter_map(Node::operation).any(|operation| operation.is_call())
}

/// The size of the widest value that comes from memory.
pub(crate) fn element_bytes(body: &Body) -> i64 {
    let from_memory = spread(body, |_, node| node.place().is_some() || node.kind == NodeKind::Carried);
    body.nodes
        .iter()
        .zip(from_memory)
        .filter(|(node, from_memory)| *from_memory && (node.place().is_some() || node.ty != Type::I64))
        .map(|(node, _)| bytes(node.ty))
        .max()
        .unwrap_or(8)
}

/// The access that a body updates, if its one effect is to store where it also loads.
pub(crate) fn accumulator(body: &Body) -> Option<&Access> {
    let store = &body.nodes[body.effects().exactly_one().ok()?];
    let target = store.place().filter(|_| store.guard.is_none() && store.offset().is_none())?;
    body.nodes.iter().any(|node| !node.is_store() && is_same_element(node, store)).then_some(target)
}

/// Whether two nodes access the same element, as the same type.
pub(crate) fn is_same_element(a: &Node, b: &Node) -> bool {
    a.offset().or(b.offset()).is_none()
        && a.ty == b.ty
        && a.place().zip(b.place()).is_some_and(|(a, b)| a.array == b.array && a.subscripts == b.subscripts)
}

/// The shape of a matrix product: an accumulator over two dimensions, and along each of them an operand
/// that stays the same and so can be reused from a register.
#[derive(Clone, Debug)]
pub(crate) struct Product {
    /// The iterator to jam and the one to vectorise.
    pub rows: usize,
    pub columns: usize,
    /// The iterators along which the accumulator stays in place and an operand moves.
    pub reduction: Vec<usize>,
}

/// The ways to read a body as a product over the iterators `free`. Those that suit the accumulator's
/// layout come first, then those with inner iterators.
pub(crate) fn products(arrays: &Arrays, body: &Body, free: &[usize]) -> Vec<Product> {
    let Some((target, store)) =
        accumulator(body).zip(body.nodes.last()).filter(|_| !has_calls(body) && !body.has_loop())
    else {
        return Vec::new();
    };
    let (own, fixed): (Vec<usize>, Vec<usize>) = free.iter().partition(|&&depth| mentions(target, depth));
    let operands = body
        .nodes
        .iter()
        .filter_map(Node::place)
        .filter(|access| fixed.iter().any(|&depth| mentions(access, depth)))
        .collect_vec();
    let reduction = fixed
        .into_iter()
        .filter(|&depth| operands.iter().any(|access| mentions(access, depth)))
        .collect_vec();
    let is_reused = |along: usize, across: usize| {
        operands.iter().any(|access| mentions(access, along) && !mentions(access, across))
    };
    let pairs = iproduct!(own.iter().rev(), own.iter().rev())
        .filter(|&(&columns, &rows)| is_reused(rows, columns) && is_reused(columns, rows));
    let products = pairs.map(|(&columns, &rows)| Product { rows, columns, reduction: reduction.clone() });
    products.sorted_by_key(|product| motion(arrays, store, product.columns)).collect()
}

/// A constant limit on how many values `aff` takes on `domain` for fixed parameters and counters.
pub(crate) fn span(domain: &Polyhedron, aff: &Aff, budget: &Budget) -> Result<Option<i64>, OverBudget> {
    let bounds = domain.bounds(aff, vars::is_iterator, budget)?;
    Ok(iproduct!(&bounds.lower, &bounds.upper)
        .filter_map(|(lower, upper)| (upper - lower + 1).as_constant()?.to_i64())
        .min())
}
