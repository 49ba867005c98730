//! What a statement computes in neighbouring iterations of a loop, by the uniformity analysis.

use rhomb_analysis::uniformity::{self, Graph, Rule, Stride};
use rhomb_ir::{BinaryOp, CastOp, Flags, Op, Type};
use rhomb_sets::{Aff, Var};

use crate::{Access, Body, Node, NodeId, NodeKind, Operation, Polynomial};

/// The lanes that a body runs in.
pub struct Lanes<'a> {
    /// The variable that grows by one from lane to lane.
    pub counter: Var,
    /// The iterators in terms of that variable, if it is not one of them.
    pub iterators: &'a [Aff],
    /// Whether each lane has its own element, whatever the subscripts.
    pub is_private: &'a dyn Fn(&Access) -> bool,
}

impl Lanes<'_> {
    fn stride(&self, aff: &Aff) -> Stride {
        let aff = aff.substitute(&rhomb_schedule::vars::at(self.iterators));
        match aff.coefficient(self.counter).to_i64() {
            _ if !aff.uses(self.counter) => Stride::Uniform,
            Some(step) if !aff.divides(|var| var == self.counter) => Stride::Step(step),
            _ => Stride::Varying,
        }
    }

    fn index(&self, index: &Polynomial, ty: Type) -> Stride {
        let mut strides = index
            .terms()
            .map(|(params, factor)| (params, self.stride(factor)))
            .filter(|own| own.1 != Stride::Uniform);
        match (strides.next(), strides.next()) {
            (None, _) => Stride::Uniform,
            // A counter of fewer than 32 bits may well wrap.
            (Some(([], stride)), None) if ty.int_bits() >= Some(32) => stride,
            _ => Stride::Varying,
        }
    }
}

impl Body {
    /// For each node, how its value changes from lane to lane among those that run it.
    pub fn strides(&self, lanes: &Lanes) -> Vec<Stride> {
        let mut graph = Graph::default();
        let (mut block, mut heads) = (graph.successors.push(Default::default()), Vec::new());
        for (id, node) in self.nodes.iter().enumerate() {
            if node.kind == NodeKind::Begin {
                let head = graph.successors.push(Default::default());
                graph.successors[std::mem::replace(&mut block, head)].push(head);
                heads.push(head);
            }
            let (rule, operands) = self.rule(id, node, lanes);
            graph.nodes.push(uniformity::Node { block, rule, operands: operands.into() });
            if node.kind == NodeKind::Repeat {
                let after = graph.successors.push(Default::default());
                graph.successors[std::mem::replace(&mut block, after)]
                    .extend([heads.pop().expect("a loop has begun"), after]);
            }
        }
        uniformity::analyse(&graph).strides
    }

    fn rule(&self, id: NodeId, node: &Node, lanes: &Lanes) -> (Rule, Vec<NodeId>) {
        let constant = |arg: NodeId| match &self.nodes[arg].kind {
            NodeKind::Index(index) => index.as_constant()?.to_i64(),
            _ => None,
        };
        let repeat = |begin: NodeId| {
            self.users(begin)
                .map(|user| &self.nodes[user])
                .find(|user| user.kind == NodeKind::Repeat)
                .expect("a loop ends")
        };
        let phi = Rule::Phi { chooses: true, has_constant: false };
        // A guard decides which lanes run a node, and not what they get.
        let rule = match (&node.kind, &node.args[..]) {
            (NodeKind::Index(index), _) => Rule::Source(lanes.index(index, node.ty)),
            (NodeKind::Store(_), _) => Rule::Source(Stride::Varying),
            (NodeKind::Load(access), _)
                if (lanes.is_private)(access)
                    || access.subscripts.iter().any(|own| lanes.stride(own) != Stride::Uniform) =>
            {
                Rule::Source(Stride::Varying)
            }
            (NodeKind::Begin, _) => {
                return (Rule::Pure, node.guard.into_iter().chain([repeat(id).args[1]]).collect());
            }
            (NodeKind::Carried, &[begin, start]) => {
                let pairs = repeat(begin).args[2..].chunks(2);
                return (
                    phi,
                    pairs.filter(|pair| pair[0] == id).map(|pair| pair[1]).chain([start]).collect(),
                );
            }
            (NodeKind::Repeat, &[begin, again, ..]) => return (Rule::Branch, vec![begin, again]),
            (NodeKind::Compute(Operation::Plain(op), flags), args)
                if node.ty == Type::I64 || flags.contains(Flags::NSW) =>
            {
                match (op, args) {
                    (Op::Binary(BinaryOp::Add), _) => Rule::Sum([1, 1].into()),
                    (Op::Binary(BinaryOp::Sub), _) => Rule::Sum([1, -1].into()),
                    (Op::Binary(BinaryOp::Mul), &[a, b]) if let Some(factor) = constant(b) => {
                        return (Rule::Sum([factor][..].into()), vec![a]);
                    }
                    (Op::Cast(CastOp::SExt), _) => Rule::Sum([1][..].into()),
                    _ => Rule::Pure,
                }
            }
            _ => Rule::Pure,
        };
        (rule, node.args.clone())
    }
}
