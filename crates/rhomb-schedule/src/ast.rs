//! Generated loops.

use rhomb_sets::{Aff, Polyhedron, Var};

use crate::{Lanes, Step, StmtId, vars};

/// Conditions and bounds never mention the value of a lane, so all lanes take the same path.
#[derive(Clone, Debug)]
pub enum Ast {
    Block(Vec<Ast>),
    If(Polyhedron, Box<Ast>),
    For(Box<For>),
    Call(Call),
}

#[derive(Clone, Debug)]
pub struct For {
    pub level: usize,
    /// The first value: the least of the greatest entries of these lists.
    pub lower: Vec<Vec<Aff>>,
    /// The limit, inclusive: the greatest of the least entries of these lists.
    pub upper: Vec<Vec<Aff>>,
    pub step: Step,
    pub threaded: bool,
    pub body: Ast,
}

impl For {
    pub fn counter(&self) -> Var {
        vars::counter(self.level)
    }

    pub fn lanes(&self) -> Option<Lanes> {
        Lanes::new(self.level, self.step)
    }
}

/// One instance of a statement for each lane that satisfies `mask`.
#[derive(Clone, Debug)]
pub struct Call {
    pub stmt: StmtId,
    pub iterators: Vec<Aff>,
    pub mask: Polyhedron,
}

impl Ast {
    /// Visits this node and all below it, parents first.
    pub fn visit<'a>(&'a self, visitor: &mut impl FnMut(&'a Self)) {
        visitor(self);
        match self {
            Self::Block(items) => items.iter().for_each(|item| item.visit(visitor)),
            Self::If(_, body) => body.visit(visitor),
            Self::For(lp) => lp.body.visit(visitor),
            Self::Call(_) => {}
        }
    }

    pub fn calls(&self) -> Vec<&Call> {
        let mut calls = Vec::new();
        self.visit(&mut |node| {
            if let Self::Call(call) = node {
                calls.push(call);
            }
        });
        calls
    }
}
