//! What a statement does: a list of operations in SSA form, with guards in place of branches.

use rhomb_analysis::Errno;
use rhomb_ir::{BinaryOp, Flags, Op, Text, Type};

use crate::{Access, InvariantId, Polynomial};

/// An index into a [`Body`]. A node uses only earlier ones.
pub type NodeId = usize;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Operation {
    /// An IR instruction whose result depends on its operands alone.
    Plain(Op),
    /// An intrinsic that works lane by lane, named without `llvm.` and without its type.
    Intrinsic(&'static str),
    /// A function of the C math library.
    Math(Text, Errno),
}

impl Operation {
    /// Whether running it where the source does not could trap or change `errno`.
    pub fn needs_guard(&self) -> bool {
        matches!(self, Self::Plain(Op::Binary(op)) if op.can_trap()) || self.errno() != Errno::Untouched
    }

    pub fn errno(&self) -> Errno {
        if let Self::Math(_, errno) = self { *errno } else { Errno::Untouched }
    }

    /// Whether it takes many cycles, so that it should never run more often than in the source.
    pub fn is_slow(&self) -> bool {
        match self {
            Self::Plain(Op::Binary(op)) => op.can_trap() || matches!(op, BinaryOp::FDiv | BinaryOp::FRem),
            Self::Plain(_) => false,
            Self::Intrinsic(name) => *name == "sqrt" || self.is_call(),
            Self::Math(..) => true,
        }
    }

    /// Whether it becomes one library call for each lane.
    pub fn is_call(&self) -> bool {
        match self {
            Self::Plain(op) => *op == Op::Binary(BinaryOp::FRem),
            Self::Intrinsic(name) => ["exp", "log", "pow", "sin", "cos", "tan", "asin", "acos", "atan"]
                .iter()
                .any(|stem| name.starts_with(stem)),
            Self::Math(name, _) => !name.starts_with("sqrt"),
        }
    }
}

/// `P` is what a load or store addresses.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum NodeKind<P = Access> {
    Invariant(InvariantId),
    /// The low bits of a function of the iterators.
    Index(Polynomial),
    /// If it has an operand, that is a byte offset from the array's base, and there are no subscripts.
    Load(P),
    /// Its operand is the value. A second one is an offset, as for a load.
    Store(P),
    Compute(Operation, Flags),
    /// Starts a loop that depends on data; the nodes up to its `Repeat` run at least once. The value is an
    /// `i1`: whether the instance is still in the loop. In the first round that is the node's guard.
    Begin,
    /// A value that changes from round to round. The operands are the `Begin` and the first value.
    Carried,
    /// The operands are the `Begin`, whether to go round again, and then each `Carried` with its next value.
    Repeat,
    /// The operands are a `Repeat` and a node in its loop. The value is that node's in the instance's last
    /// round, or zero if it had none.
    Final,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Node<P = Access> {
    pub kind: NodeKind<P>,
    /// The type of the result, or of the stored value.
    pub ty: Type,
    pub args: Vec<NodeId>,
    /// An `i1`. Where it is false the node has no effect, and its result means nothing.
    pub guard: Option<NodeId>,
    /// Its line in the source; 0 if it has none.
    pub line: u32,
}

impl<P> Node<P> {
    pub fn new(kind: NodeKind<P>, ty: Type, args: impl IntoIterator<Item = NodeId>) -> Self {
        Self { kind, ty, args: args.into_iter().collect(), guard: None, line: 0 }
    }

    /// The operands and the guard.
    pub fn inputs(&self) -> impl Iterator<Item = NodeId> {
        self.args.iter().copied().chain(self.guard)
    }

    pub fn place(&self) -> Option<&P> {
        match &self.kind {
            NodeKind::Load(place) | NodeKind::Store(place) => Some(place),
            _ => None,
        }
    }

    pub fn place_mut(&mut self) -> Option<&mut P> {
        match &mut self.kind {
            NodeKind::Load(place) | NodeKind::Store(place) => Some(place),
            _ => None,
        }
    }

    /// The byte offset of a load or store whose address depends on data.
    pub fn offset(&self) -> Option<NodeId> {
        self.place().and(self.args.get(usize::from(self.is_store())).copied())
    }

    pub fn is_store(&self) -> bool {
        matches!(self.kind, NodeKind::Store(_))
    }

    pub fn operation(&self) -> Option<&Operation> {
        if let NodeKind::Compute(operation, _) = &self.kind { Some(operation) } else { None }
    }

    pub fn has_effect(&self) -> bool {
        self.is_store() || self.operation().is_some_and(|operation| operation.errno() != Errno::Untouched)
    }
}

/// Nodes that run in order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Body<P = Access> {
    pub nodes: Vec<Node<P>>,
}

impl<P: Clone> Body<P> {
    pub fn push(&mut self, node: Node<P>) -> NodeId {
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    /// For each node, whether one of `roots` needs it. A loop's start needs its end.
    pub fn needed_by(&self, roots: impl IntoIterator<Item = NodeId>) -> Vec<bool> {
        let (mut needed, mut waiting) = (vec![false; self.nodes.len()], Vec::from_iter(roots));
        while let Some(id) = waiting.pop() {
            if !std::mem::replace(&mut needed[id], true) {
                waiting.extend(self.nodes[id].inputs());
                if let NodeKind::Begin = self.nodes[id].kind {
                    waiting.extend(
                        self.users(id).filter(|&user| matches!(self.nodes[user].kind, NodeKind::Repeat)),
                    );
                }
            }
        }
        needed
    }

    /// The nodes whose first operand is `id`.
    pub fn users(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        (id..self.nodes.len()).filter(move |&user| self.nodes[user].args.first() == Some(&id))
    }

    pub fn has_loop(&self) -> bool {
        self.nodes.iter().any(|node| matches!(node.kind, NodeKind::Begin))
    }

    /// The given nodes in the given order, which must include their inputs and put those first.
    pub fn select(&self, order: impl IntoIterator<Item = NodeId>) -> Self {
        let (mut numbers, mut nodes) = (vec![0; self.nodes.len()], Vec::new());
        for id in order {
            let node = &self.nodes[id];
            numbers[id] = nodes.len();
            let args = node.args.iter().map(|&arg| numbers[arg]).collect();
            nodes.push(Node {
                kind: node.kind.clone(),
                line: node.line,
                ty: node.ty,
                args,
                guard: node.guard.map(|guard| numbers[guard]),
            });
        }
        Self { nodes }
    }

    /// `roots` and what they need.
    pub fn slice(&self, roots: impl IntoIterator<Item = NodeId>) -> Self {
        let needed = self.needed_by(roots);
        self.select((0..self.nodes.len()).filter(|&id| needed[id]))
    }

    /// The nodes that have an effect.
    pub fn effects(&self) -> impl Iterator<Item = NodeId> {
        (0..self.nodes.len()).filter(|&id| self.nodes[id].has_effect())
    }
}
