//! Bands, and their transformations.

use rhomb_sets::{Budget, Error, Int, MultiUnionPwAff, Rational, UnionPwAff, UnionSet};

use crate::Node;

/// Nested loops, one for each *member*.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Band {
    pub members: MultiUnionPwAff,
    /// Whether the members may be reordered, and so tiled.
    pub permutable: bool,
    /// For each member, whether its loop is parallel. Missing entries are false.
    pub coincident: Vec<bool>,
    /// How to generate the loops: `atomic[k]`, `separate[k]` and `unroll[k]` for member `k`;
    /// `isolate[[prefix] -> [members]]` for a part that gets code of its own, and `[isolate[] -> unroll[k]]` and
    /// the like for that part.
    pub options: UnionSet,
}

impl Band {
    pub fn new(members: MultiUnionPwAff) -> Self {
        Self { members, permutable: false, coincident: Vec::new(), options: UnionSet::default() }
    }

    pub fn is_coincident(&self, member: usize) -> bool {
        self.coincident.get(member) == Some(&true)
    }

    /// The members with these indices, without options.
    pub fn select(&self, indices: impl IntoIterator<Item = usize>) -> Self {
        let chosen = indices
            .into_iter()
            .filter_map(|k| Some((self.members.entries().get(k)?.clone(), self.is_coincident(k))));
        let (members, coincident) = chosen.unzip();
        Self {
            members: MultiUnionPwAff::new("", members),
            permutable: self.permutable,
            coincident,
            options: UnionSet::default(),
        }
    }

    /// A band of the first `count` members, above one of the others, above `child`.
    pub fn split(&self, count: usize, child: Node) -> Node {
        let inner = Node::Band(self.select(count..self.members.entries().len()), Box::new(child));
        Node::Band(self.select(0..count), Box::new(inner))
    }

    fn with_members(
        &self,
        mut change: impl FnMut(usize, &UnionPwAff) -> Result<UnionPwAff, Error>,
    ) -> Result<Self, Error> {
        let mut indices = 0..;
        let members = self.members.map(|member| change(indices.next().unwrap_or_default(), member))?;
        Ok(Self { members, options: UnionSet::default(), ..self.clone() })
    }

    /// Each member times its factor, rounded down. Members past the end of `factors` stay.
    pub fn scale(&self, factors: &[Rational], budget: &Budget) -> Result<Self, Error> {
        self.with_members(|k, member| {
            member.map(budget, |f| Ok(f.scale(factors.get(k).unwrap_or(&Rational::ONE)).floor()))
        })
    }

    /// Each member plus the entry of `offsets` with its index, if there is one.
    pub fn shift(&self, offsets: &MultiUnionPwAff, budget: &Budget) -> Result<Self, Error> {
        self.with_members(|k, member| {
            offsets.entries().get(k).map_or_else(|| Ok(member.clone()), |offset| member.add(offset, budget))
        })
    }

    /// A band of tile numbers, above this one, above `child`. A size that is missing or below 1 counts as 1.
    pub fn tile(&self, sizes: &[Int], child: Node, budget: &Budget) -> Result<Node, Error> {
        let factors: Vec<_> = sizes.iter().map(|size| Rational::new(1, size.max(&Int::ONE))).collect();
        let points = Self { options: UnionSet::default(), ..self.clone() };
        Ok(Node::Band(self.scale(&factors, budget)?, Box::new(Node::Band(points, Box::new(child)))))
    }
}
