//! What sets and maps have in common.

use std::borrow::Cow;
use std::ops::Range;

use itertools::Itertools;

use crate::{
    Aff, Budget, Constraint, Error, Int, Member, Optimum, Params, Polyhedron, PwMultiAff, Region, Set, Space,
    Spaced, Tuple, Var,
};

/// A [`Set`] or a [`Map`](crate::Map). Operands are aligned by the names of their parameters, and their tuples
/// must match. Entries are counted through both tuples of a map.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Relation<const IS_MAP: bool> {
    pub(crate) space: Space,
    pub(crate) region: Region,
}

impl<const M: bool> Spaced for Relation<M> {
    fn params(&self) -> &Params {
        self.space.params()
    }

    fn with_params(&self, params: &Params) -> Self {
        Self { space: self.space.with_params(params), region: self.moved(params, |dim| dim).into_owned() }
    }
}

impl<const M: bool> Member for Relation<M> {
    fn key(&self) -> (&[Tuple], Option<&Tuple>) {
        (self.space.tuples(), None)
    }

    fn is_plainly_empty(&self) -> bool {
        self.region.is_plainly_empty()
    }

    fn merge(all: Vec<Self>, _: &Budget) -> Result<Self, Error> {
        let space = all[0].space.clone();
        Ok(Self { space, region: all.into_iter().flat_map(|one| one.region.into_parts()).collect() })
    }
}

impl<const M: bool> Relation<M> {
    pub fn space(&self) -> &Space {
        &self.space
    }

    pub fn params(&self) -> &Params {
        self.space.params()
    }

    /// The constraints. Their variables are the parameters and then the tuples' entries, in order.
    pub fn region(&self) -> &Region {
        &self.region
    }

    /// Other constraints on the variables of the same space.
    pub fn with_region(&self, region: impl Into<Region>) -> Self {
        Self { space: self.space.clone(), region: region.into() }
    }

    /// All elements of this space.
    pub fn universe(&self) -> Self {
        self.with_region(Region::universe())
    }

    /// The constraints over `params`, with entry `k` moved to `place(k)`.
    pub(crate) fn moved(&self, params: &Params, place: impl Fn(usize) -> usize) -> Cow<'_, Region> {
        self.space
            .renaming(params, place)
            .map_or(Cow::Borrowed(&self.region), |name| Cow::Owned(self.region.rename(&name)))
    }

    /// The same variables under other tuples.
    pub(crate) fn retupled<const N: bool>(&self, tuples: impl IntoIterator<Item = Tuple>) -> Relation<N> {
        Relation { space: self.space.with_tuples(tuples), region: self.region.clone() }
    }

    /// Moves entry `k` to `place(k)` in a space with `tuples`. Entries that land past its end are projected out.
    pub(crate) fn reshaped<const N: bool>(
        &self,
        tuples: impl IntoIterator<Item = Tuple>,
        place: impl Fn(usize) -> usize,
        budget: &Budget,
    ) -> Result<Relation<N>, Error> {
        let space = self.space.with_tuples(tuples);
        let n_vars = space.n_vars();
        Ok(Relation {
            region: self.moved(self.params(), place).project(|var| var.index() >= n_vars, budget)?,
            space,
        })
    }

    /// Like [`Self::reshaped`], for the intersection of two relations.
    pub(crate) fn join<const O: bool, const N: bool>(
        &self,
        place: impl Fn(usize) -> usize,
        other: &Relation<O>,
        other_place: impl Fn(usize) -> usize,
        tuples: impl IntoIterator<Item = Tuple>,
        budget: &Budget,
    ) -> Result<Relation<N>, Error> {
        let space = Space::new(self.params().join(other.params()), tuples);
        let both =
            self.moved(space.params(), place).intersect(&other.moved(space.params(), other_place), budget)?;
        let n_vars = space.n_vars();
        let is_hidden = |var: Var| var.index() >= n_vars;
        let has_hidden = both.parts().iter().any(|part| part.mentions(is_hidden));
        Ok(Relation { region: if has_hidden { both.project(is_hidden, budget)? } else { both }, space })
    }

    /// Runs `work` on the constraints of both, over their joint parameters.
    fn paired<T>(
        &self,
        other: &Self,
        work: impl FnOnce(&Self, &Region) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.space.check_tuples(&other.space)?;
        if self.params() == other.params() {
            return work(self, &other.region);
        }
        let (a, b) = self.aligned(other);
        work(&a, &b.region)
    }

    pub fn union(&self, other: &Self) -> Result<Self, Error> {
        self.paired(other, |a, b| Ok(a.with_region(a.region.union(b))))
    }

    pub fn intersect(&self, other: &Self, budget: &Budget) -> Result<Self, Error> {
        self.paired(other, |a, b| Ok(a.with_region(a.region.intersect(b, budget)?)))
    }

    pub fn subtract(&self, other: &Self, budget: &Budget) -> Result<Self, Error> {
        self.paired(other, |a, b| Ok(a.with_region(a.region.subtract(b, budget)?)))
    }

    pub fn complement(&self, budget: &Budget) -> Result<Self, Error> {
        Ok(self.with_region(self.region.complement(budget)?))
    }

    /// A set of parameter values as a relation in our space.
    fn spread(&self, values: &Set) -> Result<Self, Error> {
        if values.space.n_dims() > 0 {
            return Err(Error::WrongShape(values.space.clone(), "one of parameter values"));
        }
        Ok(values.retupled(self.space.tuples().iter().cloned()))
    }

    /// The elements for the parameter values in `values`.
    pub fn intersect_params(&self, values: &Set, budget: &Budget) -> Result<Self, Error> {
        self.intersect(&self.spread(values)?, budget)
    }

    /// The values of the parameters for which there is an element.
    pub fn parameter_values(&self, budget: &Budget) -> Result<Set, Error> {
        self.reshaped([], |dim| dim, budget)
    }

    pub fn is_empty(&self, budget: &Budget) -> Result<bool, Error> {
        Ok(self.region.is_empty(budget)?)
    }

    pub fn is_subset(&self, other: &Self, budget: &Budget) -> Result<bool, Error> {
        self.paired(other, |a, b| Ok(a.region.is_subset(b, budget)?))
    }

    pub fn is_strict_subset(&self, other: &Self, budget: &Budget) -> Result<bool, Error> {
        Ok(self.is_subset(other, budget)? && !other.is_subset(self, budget)?)
    }

    /// Whether both have the same elements, however they are written.
    pub fn is_equal(&self, other: &Self, budget: &Budget) -> Result<bool, Error> {
        self.paired(other, |a, b| Ok(a.region.is_equal(b, budget)?))
    }

    pub fn is_disjoint(&self, other: &Self, budget: &Budget) -> Result<bool, Error> {
        Ok(self.intersect(other, budget)?.region.is_plainly_empty())
    }

    /// The same elements, in fewer parts and with no redundant constraints.
    ///
    /// ```
    /// # use rhomb_sets::{Budget, Set};
    /// let halves: Set = "{ [i] : 0 <= i < 4 or 4 <= i < 9 }".parse()?;
    /// assert_eq!(halves.coalesce(&Budget::default())?.to_string(), "{ [i0] : 0 <= i0 <= 8 }");
    /// # Ok::<(), rhomb_sets::Error>(())
    /// ```
    pub fn coalesce(&self, budget: &Budget) -> Result<Self, Error> {
        let solved: Region = self.region.parts().iter().map(Polyhedron::with_solved_equalities).collect();
        Ok(self.with_region(solved.coalesce(budget)?))
    }

    /// The same elements, with no empty part and no constraint that the others of its part imply.
    pub fn without_redundancy(&self, budget: &Budget) -> Result<Self, Error> {
        Ok(self.with_region(self.region.gist(&Polyhedron::universe(), budget)?))
    }

    /// Like [`Self::without_redundancy`], with the equalities that inequalities imply found and solved.
    pub fn simplify(&self, budget: &Budget) -> Result<Self, Error> {
        Ok(self.with_region(self.region.simplify(budget)?))
    }

    /// The same elements, in parts that do not overlap.
    pub fn disjoint(&self, budget: &Budget) -> Result<Self, Error> {
        Ok(self.with_region(self.region.disjoint(budget)?))
    }

    /// A simpler description that has the same elements inside `context`.
    pub fn gist(&self, context: &Self, budget: &Budget) -> Result<Self, Error> {
        self.paired(context, |a, context| Ok(a.with_region(a.region.gist_in(context, budget)?)))
    }

    /// Like [`Self::gist`], for a set of parameter values.
    pub fn gist_params(&self, context: &Set, budget: &Budget) -> Result<Self, Error> {
        self.gist(&self.spread(context)?, budget)
    }

    /// The equalities that hold on all elements.
    pub fn affine_hull(&self, budget: &Budget) -> Result<Self, Error> {
        Ok(self.with_region(self.region.affine_hull(budget)?))
    }

    /// One part that contains all, made of translates of their constraints.
    pub fn simple_hull(&self, budget: &Budget) -> Result<Self, Error> {
        Ok(self.with_region(self.region.simple_hull(budget)?))
    }

    /// One part that contains all, made of their constraints as they are.
    pub fn envelope(&self, budget: &Budget) -> Result<Self, Error> {
        Ok(self.with_region(Polyhedron::envelope(self.region.parts(), budget)?))
    }

    /// The closed convex hull of the parts, taken as rational polyhedra.
    pub fn convex_hull(&self, budget: &Budget) -> Result<Self, Error> {
        Ok(self.with_region(self.region.convex_hull(budget)?))
    }

    /// Bounds on each entry of the last tuple, in terms of the variables before that tuple.
    pub fn box_hull(&self, budget: &Budget) -> Result<Self, Error> {
        Ok(self.with_region(self.region.box_hull(&self.space.dims(self.space.last_dims()), budget)?))
    }

    fn check_dims(&self, dims: &Range<usize>) -> Result<(), Error> {
        let fits = dims.start <= dims.end && dims.end <= self.space.n_dims();
        if fits {
            Ok(())
        } else {
            Err(Error::WrongShape(self.space.clone(), "long enough for these entries"))
        }
    }

    /// Frees the entries in `dims` from all constraints, and keeps what they implied for the others.
    pub fn eliminate(&self, dims: Range<usize>, budget: &Budget) -> Result<Self, Error> {
        self.check_dims(&dims)?;
        let hidden = self.space.dim(dims.start)..self.space.dim(dims.end);
        Ok(self.with_region(self.region.project(|var| hidden.contains(&var), budget)?))
    }

    /// Removes the entries in `dims`. A tuple that loses some also loses its name and its nesting.
    pub fn project_out(&self, dims: Range<usize>, budget: &Budget) -> Result<Self, Error> {
        let (free, mut end) = (self.eliminate(dims.clone(), budget)?, 0);
        let tuples = self.space.tuples().iter().map(|tuple| {
            end += tuple.len;
            let lost = (end - tuple.len..end).filter(|dim| dims.contains(dim)).count();
            if lost == 0 { tuple.clone() } else { Tuple::unnamed(tuple.len - lost) }
        });
        let region = free.moved(self.params(), |dim| if dim >= dims.end { dim - dims.len() } else { dim });
        Ok(Self { space: self.space.with_tuples(tuples), region: region.into_owned() })
    }

    /// Removes a parameter, if there is one of this name.
    pub fn project_out_param(&self, name: &str, budget: &Budget) -> Result<Self, Error> {
        let Some(index) = self.params().iter().position(|own| own == name) else { return Ok(self.clone()) };
        let params = self.params().iter().filter(|own| *own != name).cloned().collect_vec();
        let region = self.region.project(|var| var.index() == index, budget)?;
        let region = region.rename(&|var| Var(var.0 - u32::from(var.index() > index)));
        Ok(Self { space: self.space.with_params(&params.into()), region })
    }

    /// The elements in which an entry has the given value.
    pub fn fix(&self, dim: usize, value: impl Into<Int>) -> Result<Self, Error> {
        self.check_dims(&(dim..dim + 1))?;
        Ok(self
            .with_region(self.region.restrict(&Constraint::equal(self.space.dim(dim), value.into()).into())))
    }

    /// The same elements, with the nesting of each tuple removed.
    pub fn flatten(&self) -> Self {
        let flat =
            |tuple: &Tuple| if tuple.as_pair().is_some() { Tuple::unnamed(tuple.len) } else { tuple.clone() };
        self.retupled(self.space.tuples().iter().map(flat))
    }

    /// Whether there is an element whose variables, parameters first, have these values.
    pub fn contains(&self, point: &[Int]) -> bool {
        point.len() == self.space.n_vars() && self.region.contains(&|var| point[var.index()].clone())
    }

    /// The values of all variables, parameters first, at some element.
    pub fn sample(&self, budget: &Budget) -> Result<Option<Vec<Int>>, Error> {
        Ok(self.region.sample(self.space.n_vars(), budget)?)
    }

    /// All elements, as for [`Self::sample`], in lexicographic order.
    pub fn points(&self, budget: &Budget) -> Result<Vec<Vec<Int>>, Error> {
        self.region.points(self.space.n_vars(), budget)
    }

    /// The relation that has only the element `point`, which is as for [`Self::sample`].
    pub fn singleton(&self, point: &[Int]) -> Self {
        let values = point.iter().take(self.space.n_vars()).enumerate();
        self.with_region(
            values.map(|(index, value)| Constraint::equal(Var::new(index), value)).collect::<Polyhedron>(),
        )
    }

    /// The least value of an expression in the variables of this space.
    pub fn minimum(&self, aff: &Aff, budget: &Budget) -> Result<Optimum, Error> {
        Ok(self.region.minimum(aff, budget)?)
    }

    /// The greatest value of an expression in the variables of this space.
    pub fn maximum(&self, aff: &Aff, budget: &Budget) -> Result<Optimum, Error> {
        Ok(self.region.minimum(&-aff, budget)?.map(|least| -least))
    }

    /// The lexicographic optimum of the last tuple as a function of the variables before it, and the values of
    /// those for which there are elements but no optimum.
    pub fn lex_optimum(&self, greatest: bool, budget: &Budget) -> Result<(PwMultiAff, Set), Error> {
        let goals =
            self.space.dims(self.space.last_dims()).into_iter().map(|var| (var, greatest)).collect_vec();
        let (mut pieces, mut unbounded) = (Vec::new(), Vec::new());
        for solution in self.region.lex_optimum(&goals, &Polyhedron::universe(), budget)? {
            match solution.optimum {
                Optimum::Value(values) => {
                    pieces.push((solution.domain.without_redundancy(budget)?.into(), values))
                }
                _ => unbounded.push(solution.domain),
            }
        }
        let (range, domain) =
            self.space.tuples().split_last().map_or((None, &[][..]), |(last, rest)| (Some(last), rest));
        let space = self.space.with_tuples(domain.iter().cloned());
        let function = PwMultiAff::from_pieces(space.clone(), range.cloned(), pieces);
        Ok((function, Set { space, region: Region::from_iter(unbounded) }))
    }

    /// The lexicographically least point, or image of each argument, for each value of the parameters. Where
    /// there is no least one, the result has none.
    ///
    /// ```
    /// # use rhomb_sets::{Budget, Map};
    /// let later: Map = "[n] -> { [i] -> [j] : i < j < n }".parse()?;
    /// assert_eq!(later.lexmin(&Budget::default())?.to_string(), "[n] -> { [i0] -> [i0 + 1] : i0 <= n - 2 }");
    /// # Ok::<(), rhomb_sets::Error>(())
    /// ```
    pub fn lexmin(&self, budget: &Budget) -> Result<Self, Error> {
        Ok(self.with_region(self.lex_optimum(false, budget)?.0.graph()))
    }

    /// Like [`Self::lexmin`], for the greatest.
    pub fn lexmax(&self, budget: &Budget) -> Result<Self, Error> {
        Ok(self.with_region(self.lex_optimum(true, budget)?.0.graph()))
    }

    /// The last tuple as a function of the variables before it.
    pub fn to_function(&self, budget: &Budget) -> Result<PwMultiAff, Error> {
        if let ([part], Some((range, domain))) = (self.region.parts(), self.space.tuples().split_last())
            && let Some(piece) = solved(part, &self.space.dims(self.space.last_dims()))
        {
            let space = self.space.with_tuples(domain.iter().cloned());
            return Ok(PwMultiAff::from_pieces(space, Some(range.clone()), vec![piece]));
        }
        let function = self.lex_optimum(false, budget)?.0;
        if self.region.is_subset(&function.graph(), budget)? {
            Ok(function)
        } else {
            Err(Error::NotSingleValued)
        }
    }
}

/// The domain and the values of `outputs`, if an equality gives each.
fn solved(part: &Polyhedron, outputs: &[Var]) -> Option<(Region, Vec<Aff>)> {
    let (mut rest, mut values) = (part.clone(), Vec::new());
    for &var in outputs {
        let mut definitions = rest.constraints().iter().filter(|c| c.aff().last_var() == Some(var));
        let value = definitions.find_map(|constraint| constraint.solved_for(var))?;
        rest = rest.assign(var, &value);
        values.push(value);
    }
    Some((rest.into(), values))
}
