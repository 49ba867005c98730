//! Schedule trees.
//!
//! A tree orders a set of statement instances. Each loop binds the counter of its level, and everything
//! below may treat that counter as a parameter. Strips therefore need no integer divisions: an instance is
//! in the strip whose origin `c` has `c <= row < c + size`.

use std::collections::BTreeMap;

use rhomb_sets::{Aff, Constraint, Polyhedron, Var};

use crate::{StmtId, vars};

/// Some instances of some statements.
pub type Pieces = BTreeMap<StmtId, Polyhedron>;

/// For each statement, the function of its iterators that a loop runs over.
pub type Row = BTreeMap<StmtId, Aff>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// One iteration for each value of the row.
    Unit,
    /// One iteration for each run of this many values. The counter is the first of them.
    Strip(i64),
    /// A strip whose values run in lock step: each statement below runs for all of them before the next
    /// one starts. It binds a second counter, the value of each lane. Each `width` neighbouring lanes share
    /// a vector register.
    Lanes { size: i64, width: i64 },
}

impl Step {
    pub fn size(self) -> i64 {
        match self {
            Self::Unit => 1,
            Self::Strip(size) | Self::Lanes { size, .. } => size,
        }
    }

    /// How many counters a loop with this step binds.
    pub fn levels(self) -> usize {
        if matches!(self, Self::Lanes { .. }) { 2 } else { 1 }
    }
}

#[derive(Clone, Debug)]
pub struct Loop {
    pub row: Row,
    pub step: Step,
    /// Origins differ from this by a multiple of the step. With none, they start at the lower bound.
    pub anchor: Option<Aff>,
    /// Whether iterations may run at the same time, on different threads. A threaded loop directly inside
    /// another makes a *pipeline* of the two: a point waits for all that are no later along either.
    pub threaded: bool,
}

impl Loop {
    pub fn new(row: Row, step: Step) -> Self {
        Self { row, step, anchor: None, threaded: false }
    }

    /// The condition that `value` belongs to the current iteration of this loop at `level`.
    pub fn window(&self, level: usize, value: &Aff) -> [Constraint; 2] {
        let origin = Aff::from(vars::counter(level));
        [Constraint::le(&origin, value), Constraint::lt(value, origin + self.step.size())]
    }

    /// The instances of `pieces` in the current iteration, and lane, of this loop at `level`.
    pub fn select(&self, level: usize, pieces: &Pieces) -> Pieces {
        let select = |(&id, domain): (&StmtId, &Polyhedron)| {
            let lane =
                Lanes::new(level, self.step).map(|lanes| Constraint::equal(lanes.value, &self.row[&id]));
            (id, domain.with(self.window(level, &self.row[&id]).into_iter().chain(lane)))
        };
        pieces.iter().map(select).collect()
    }
}

/// The counters of a loop with lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lanes {
    /// The value of the first lane.
    pub origin: Var,
    /// The value of each lane.
    pub value: Var,
    pub size: i64,
    pub width: i64,
}

impl Lanes {
    /// The lanes of a loop at `level`, if it has any.
    pub fn new(level: usize, step: Step) -> Option<Self> {
        let Step::Lanes { size, width } = step else { return None };
        Some(Self { origin: vars::counter(level), value: vars::counter(level + 1), size, width })
    }

    /// The condition that an inequality holds in every lane. The lane's value must not stand in a floor.
    pub fn for_all(&self, inequality: &Constraint) -> Constraint {
        let worst = if inequality.aff().coefficient(self.value) < 0 { self.size - 1 } else { 0 };
        inequality.with_aff(inequality.aff().assign(self.value, &(Aff::from(self.origin) + worst)))
    }
}

/// A subtree, and the instances that it runs.
#[derive(Clone, Debug)]
pub struct Branch {
    pub pieces: Pieces,
    pub tree: Tree,
}

/// Statements that the program does not have, such as copies to and from a buffer, around a subtree.
#[derive(Clone, Debug)]
pub struct Extension {
    pub before: Vec<Branch>,
    pub body: Tree,
    pub after: Vec<Branch>,
    /// Inside `body`, each key runs as its value: a statement with the same instances that uses the buffers.
    pub stand_ins: BTreeMap<StmtId, StmtId>,
}

#[derive(Clone, Debug)]
pub enum Tree {
    /// Runs one statement, whose iterators the counters determine.
    Leaf,
    Loop(Loop, Box<Tree>),
    /// Splits the instances among branches that run one after another.
    Sequence(Vec<Branch>),
    Extension(Box<Extension>),
}

impl Tree {
    /// `inner` below the given loops, of which the first is outermost.
    pub fn nest(loops: impl IntoIterator<Item = Loop, IntoIter: DoubleEndedIterator>, inner: Self) -> Self {
        loops.into_iter().rfold(inner, |inner, outer| Self::Loop(outer, Box::new(inner)))
    }
}
