//! The planner builds a schedule tree from the root down.
//!
//! At each point it holds a [`Group`]: some instances, and the dependences still open among them. It tries
//! its strategies in the order of what they gain. Each either declines, or adds loops and hands smaller
//! groups back. When none applies, the source's next loop is kept.

mod blocks;
mod distribute;
mod fusion;
mod lanes;
mod lockstep;
mod pack;
mod product;
mod staging;
mod stencil;
mod wavefront;

use std::collections::BTreeMap;

use itertools::Itertools;
use rhomb_ir::Type;
use rhomb_schedule::{Distance, Group, Loop, Row, Step, StmtId, Tree, find_band, source_order, vars};
use rhomb_scop::{Array, ArrayId, Body, Statement, Storage};
use rhomb_sets::{Aff, Budget, OverBudget, Term};
use rhomb_target::Target;

use crate::profit::Gain;
use crate::traits::{self, Arrays, Product};
use crate::{Layout, PlanStatement};

type Planned<T = Tree> = Result<T, OverBudget>;

/// What planning adds to the model.
pub(crate) struct Draft {
    pub target: Target,
    pub arrays: Arrays,
    /// The layouts of the arrays that the planner made.
    pub buffers: BTreeMap<ArrayId, Layout>,
    pub statements: Vec<PlanStatement>,
    pub gains: Vec<Gain>,
}

pub(crate) struct Planner<'a> {
    target: &'a Target,
    model: &'a [Statement],
    /// For each statement, whether LLVM would vectorise it as it stands.
    vectorized: &'a [bool],
    has_threads: bool,
    budget: &'a Budget,
    /// How many blockings the current group is a part of.
    blockings: usize,
    draft: Draft,
}

/// A group, with what several strategies want to know about it.
struct Survey<'a, 'b> {
    group: &'b Group<'a>,
    /// The statements with the most free iterators, which do nearly all the work.
    heavy: Vec<StmtId>,
    /// The free iterators of the first of them.
    free: Vec<usize>,
    /// A permutable band, if the group is one component.
    band: Vec<Row>,
    /// Rows that no dependence crosses and that are an iterator for each heavy statement, outermost first.
    parallel: Vec<Row>,
}

impl Survey<'_, '_> {
    /// The iterator that `row` is for the first heavy statement.
    fn iterator(&self, row: &Row) -> Option<usize> {
        plain_iterator(&row[&self.heavy[0]])
    }
}

/// The iterator that `aff` is, up to a constant.
fn plain_iterator(aff: &Aff) -> Option<usize> {
    match aff.terms() {
        [(Term::Var(var), coefficient)]
            if *coefficient == 1
                && let vars::Role::Iterator(depth) = vars::role(*var) =>
        {
            Some(depth)
        }
        _ => None,
    }
}

impl Draft {
    pub fn new(target: &Target, arrays: Arrays, model: &[Statement]) -> Self {
        let own = |statement: &Statement| PlanStatement {
            iterators: statement.iterators.clone(),
            body: statement.body.clone(),
            prefetch: None,
        };
        Self {
            target: *target,
            arrays,
            buffers: BTreeMap::new(),
            statements: model.iter().map(own).collect(),
            gains: Vec::new(),
        }
    }
}

impl<'a> Planner<'a> {
    pub fn new(
        target: &'a Target,
        arrays: Arrays,
        model: &'a [Statement],
        vectorized: &'a [bool],
        has_threads: bool,
        budget: &'a Budget,
    ) -> Self {
        Self {
            target,
            model,
            vectorized,
            has_threads,
            budget,
            blockings: 0,
            draft: Draft::new(target, arrays, model),
        }
    }

    pub fn finish(self) -> Draft {
        self.draft
    }

    pub fn plan(&mut self, group: &Group) -> Planned {
        type Strategy<'a> = fn(&mut Planner<'a>, &Survey) -> Planned<Option<Tree>>;
        let components = group.components();
        if group.ids().all(|id| group.free_iterators(id).is_empty()) && !group.has_dependences() {
            return source_order(group, self.budget);
        }
        if let Some(tree) = self.fuse(group)? {
            return Ok(tree);
        }
        if components.len() > 1
            && let Some(tree) = self.distribute(group, &components)?
        {
            return Ok(tree);
        }
        let strategies: &[Strategy] = match components.len() {
            1 => &[
                Self::register_tile,
                Self::panels,
                Self::transpose_squares,
                Self::vectorize_across_rows,
                Self::vectorize,
                Self::jam,
                Self::strips,
                Self::time_tile,
                Self::wavefront,
                Self::split_at_pivot,
            ],
            _ => &[Self::vectorize, Self::distribute_in_strips],
        };
        let survey = self.survey(group, components.len() == 1)?;
        // A loop around whole products, such as one over a batch that shares a work array, stays outside.
        let own_loops = |product: &Product| {
            survey.free.len() > 3 && ![product.rows, product.columns].contains(&survey.free[0])
        };
        let surrounds_products =
            group.pieces().len() > 1 && self.products(group, survey.heavy[0]).first().is_some_and(own_loops);
        for strategy in strategies.iter().filter(|_| !surrounds_products) {
            if let Some(tree) = strategy(self, &survey)? {
                return Ok(tree);
            }
        }
        self.keep_outer_loop(group, Self::plan)
    }

    /// Takes the source's next step, and plans what is inside it with `inner`.
    fn keep_outer_loop(
        &mut self,
        group: &Group,
        mut inner: impl FnMut(&mut Self, &Group) -> Planned,
    ) -> Planned {
        match group.source_loop(self.budget)? {
            Some(row) => self.nest(group, vec![Loop::new(row, Step::Unit)], inner),
            None if group.pieces().len() == 1 => Ok(Tree::Leaf),
            None => group.sequence(&group.source_parts(), |part| inner(self, part)),
        }
    }

    fn in_source_order(&mut self, group: &Group) -> Planned {
        source_order(group, self.budget)
    }

    /// `loops` around what `inner` plans for one iteration of them.
    fn nest(
        &mut self,
        group: &Group,
        loops: Vec<Loop>,
        inner: impl FnOnce(&mut Self, &Group) -> Planned,
    ) -> Planned {
        let entered = loops.iter().try_fold(group.clone(), |group, lp| group.enter(lp, self.budget))?;
        Ok(Tree::nest(loops, inner(self, &entered)?))
    }

    fn survey<'g, 'b>(&self, group: &'b Group<'g>, is_component: bool) -> Planned<Survey<'g, 'b>> {
        let heavy = group.ids().max_set_by_key(|&id| group.free_iterators(id).len());
        let free = group.free_iterators(heavy[0]);
        let band = if is_component && group.has_dependences() && free.len() > 1 {
            find_band(group, self.budget)?
        } else {
            Vec::new()
        };
        let mut parallel = BTreeMap::new();
        for row in
            (0..group.shared_depth()).map(|depth| group.iterator_row(depth)).chain(band.iter().cloned())
        {
            let is_free = |id: &StmtId| {
                plain_iterator(&row[id]).is_some_and(|depth| group.free_iterators(*id).contains(&depth))
            };
            let key = plain_iterator(&row[&heavy[0]]);
            if heavy.iter().all(is_free)
                && !parallel.contains_key(&key)
                && group.distance(&row, self.budget)? == Distance::Zero
            {
                parallel.insert(key, row);
            }
        }
        Ok(Survey { group, heavy, free, band, parallel: parallel.into_values().collect() })
    }

    fn body(&self, id: StmtId) -> &'a Body {
        &self.model[id.0].body
    }

    fn products(&self, group: &Group, id: StmtId) -> Vec<Product> {
        traits::products(&self.draft.arrays, self.body(id), &group.free_iterators(id))
    }

    /// How many values an iterator takes in a group, at most; `i64::MAX` if that is not known.
    fn span(&self, group: &Group, id: StmtId, depth: usize) -> Planned<i64> {
        Ok(traits::span(&group.pieces()[&id], &vars::iterator(depth).into(), self.budget)?
            .unwrap_or(i64::MAX))
    }

    /// How many elements of the statements' widest type fill a vector.
    fn width(&self, ids: impl IntoIterator<Item = StmtId>) -> i64 {
        self.target.vector_bytes
            / ids.into_iter().map(|id| traits::element_bytes(self.body(id))).max().unwrap_or(8)
    }

    /// The temporaries that a statement uses, with their numbers of dimensions.
    fn temporaries(&self, id: StmtId) -> impl Iterator<Item = (ArrayId, usize)> {
        let accesses = self.model[id.0].accesses().map(|(_, access)| (access.array, access.subscripts.len()));
        accesses.filter(|&(array, _)| matches!(self.draft.arrays[array].storage, Storage::Temporary(_)))
    }

    fn add_buffer(&mut self, ty: Type, layout: Layout) -> ArrayId {
        let id = self.draft.arrays.push(Array {
            name: format!("Buffer{}", self.draft.buffers.len()),
            storage: Storage::Temporary(ty),
        });
        self.draft.buffers.insert(id, layout);
        id
    }

    fn add_statement(&mut self, origin: StmtId, body: Body) -> StmtId {
        self.draft.statements.push(PlanStatement {
            iterators: self.model[origin.0].iterators.clone(),
            body,
            prefetch: None,
        });
        StmtId(self.draft.statements.len() - 1)
    }
}
