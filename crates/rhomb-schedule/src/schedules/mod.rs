//! Schedule trees over named sets, with the node kinds of isl (Verdoolaege, Guelton, Grosser and Cohen, "Schedule
//! trees", 2014).

mod band;
mod legality;
pub(crate) mod strand;
mod text;
pub(crate) mod timeline;

use rhomb_sets::{Budget, OverBudget, Set, UnionMap, UnionPwMultiAff, UnionSet};

pub use self::band::Band;
pub use self::legality::Violation;

/// Why a schedule could not be computed or used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ScheduleError {
    #[error(transparent)]
    Sets(#[from] rhomb_sets::Error),
    #[error("a band gives no time to some instances of {0}")]
    Uncovered(rhomb_sets::Tuple),
    #[error("{0} does not have one entry for each band member that it refers to")]
    WrongDepth(String),
    #[error("no affine schedule satisfies the constraints between {0}")]
    Unschedulable(String),
    #[error("some accesses of {0} have earlier writes, but no last one")]
    NoLastWrite(rhomb_sets::Tuple),
    #[error("the loop at depth {0} has no lower bound")]
    NoLowerBound(usize),
    #[error("the loop at depth {0} cannot be unrolled, as its length has no constant bound")]
    CannotUnroll(usize),
}

impl From<OverBudget> for ScheduleError {
    fn from(error: OverBudget) -> Self {
        Self::Sets(error.into())
    }
}

/// Statement instances, and a tree that orders them. `FromStr` and `Display` use isl's YAML.
///
/// ```
/// use rhomb_schedule::Schedule;
/// use rhomb_sets::Budget;
///
/// let schedule: Schedule = r#"
///     domain: "[n] -> { S[i] : 0 <= i < n }"
///     child:
///       schedule: "[{ S[i] -> [2i] }]"
/// "#.parse()?;
/// let code = schedule.generate(&"{ : }".parse()?, &Budget::default())?;
/// assert_eq!(code.to_string(), "for (int c0 = 0; c0 < 2 * n - 1; c0 += 2)\n  S(c0 / 2);\n");
/// # Ok::<(), rhomb_schedule::ScheduleError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Schedule {
    pub domain: UnionSet,
    pub root: Node,
}

/// A node, and the subtree that orders the instances that reach it. The *prefix* of a node is the values of all
/// band members above it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Node {
    /// The instances that get here with the same prefix run in any order.
    #[default]
    Leaf,
    Band(Band, Box<Node>),
    /// The children run one after another, each with the instances that its filter admits.
    Sequence(Vec<(UnionSet, Node)>),
    /// Like a sequence, in any order.
    Set(Vec<(UnionSet, Node)>),
    Filter(UnionSet, Box<Node>),
    /// What is known about the parameters and the prefix.
    Context(Set, Box<Node>),
    /// A condition on the parameters and the prefix that the generated code tests.
    Guard(Set, Box<Node>),
    Mark(String, Box<Node>),
    /// Maps the prefix to instances that join those from above.
    Extension(UnionMap, Box<Node>),
    /// Replaces each instance by its images under `expansion`, which `contraction` maps back.
    Expansion {
        contraction: UnionPwMultiAff,
        expansion: UnionMap,
        child: Box<Node>,
    },
}

macro_rules! children {
    ($node:expr, $iter:ident) => {
        match $node {
            Self::Leaf => Vec::new(),
            Self::Sequence(branches) | Self::Set(branches) => {
                branches.$iter().map(|(_, child)| child).collect()
            }
            Self::Band(_, child)
            | Self::Filter(_, child)
            | Self::Context(_, child)
            | Self::Guard(_, child)
            | Self::Mark(_, child)
            | Self::Extension(_, child)
            | Self::Expansion { child, .. } => vec![child],
        }
    };
}

impl Node {
    pub fn children(&self) -> Vec<&Self> {
        children!(self, iter)
    }

    pub fn children_mut(&mut self) -> Vec<&mut Self> {
        children!(self, iter_mut)
    }

    /// The node that the child of each index in turn leads to.
    pub fn descendant_mut(&mut self, path: &[usize]) -> Option<&mut Self> {
        path.iter().try_fold(self, |node, &index| node.children_mut().into_iter().nth(index))
    }

    /// Visits this node and all below it, parents first.
    pub fn visit<'a>(&'a self, visitor: &mut impl FnMut(&'a Self)) {
        visitor(self);
        self.children().into_iter().for_each(|child| child.visit(visitor));
    }

    /// Replaces each node, children first, by what `change` makes of it.
    pub fn rewrite<E>(mut self, change: &mut impl FnMut(Self) -> Result<Self, E>) -> Result<Self, E> {
        for child in self.children_mut() {
            *child = std::mem::take(child).rewrite(change)?;
        }
        change(self)
    }
}

impl Schedule {
    /// The instances in no particular order.
    pub fn new(domain: UnionSet) -> Self {
        Self { domain, root: Node::Leaf }
    }

    /// This schedule, and then `next`. Their instances must differ.
    pub fn then(self, next: Self, budget: &Budget) -> Result<Self, ScheduleError> {
        let domain = self.domain.union(&next.domain, budget)?;
        Ok(Self { domain, root: Node::Sequence(vec![(self.domain, self.root), (next.domain, next.root)]) })
    }

    /// A map from each instance to a time, whose lexicographic order is one that the tree allows.
    pub fn to_map(&self, budget: &Budget) -> Result<UnionMap, ScheduleError> {
        timeline::Timeline::of_tree(self, &Default::default(), budget)?.to_map(budget)
    }
}
