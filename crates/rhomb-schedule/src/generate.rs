//! From a schedule tree to loops.
//!
//! A loop's bounds come from the shadows of its statements on the counters so far. They may cover too much;
//! whatever they do not imply is tested further in, as soon as its variables are known. At a leaf the
//! iterators are solved for, and the constraints that remain become a condition and a mask.

use std::collections::BTreeMap;

use itertools::Itertools;
use rhomb_sets::{Aff, Bounds, Budget, Constraint, Polyhedron, Var};

use crate::{Ast, Branch, Call, Error, For, Lanes, Loop, Pieces, StmtId, Tree, linear, vars};

/// Loops that run `pieces` in the order of `tree`, for the parameter values in `context`. `depth` gives
/// the number of iterators of each statement.
pub fn generate(
    pieces: &Pieces,
    tree: &Tree,
    context: &Polyhedron,
    depth: &dyn Fn(StmtId) -> usize,
    budget: &Budget,
) -> Result<Ast, Error> {
    Place { level: 0, known: context.clone(), lanes: Vec::new(), stand_ins: BTreeMap::new(), depth, budget }
        .node(pieces, tree)
}

/// A point in the generated code.
#[derive(Clone)]
struct Place<'a> {
    level: usize,
    /// What holds whenever control gets here.
    known: Polyhedron,
    lanes: Vec<Var>,
    stand_ins: BTreeMap<StmtId, StmtId>,
    depth: &'a dyn Fn(StmtId) -> usize,
    budget: &'a Budget,
}

fn guarded(condition: Polyhedron, body: Ast) -> Ast {
    if condition.is_universe() { body } else { Ast::If(condition, Box::new(body)) }
}

impl Place<'_> {
    fn node(&self, all: &Pieces, tree: &Tree) -> Result<Ast, Error> {
        let mut pieces = Pieces::new();
        for (&id, domain) in all {
            if !domain.excludes(self.known.constraints(), self.budget)? {
                pieces.insert(id, domain.clone());
            }
        }
        let mut items = Vec::new();
        match tree {
            _ if pieces.is_empty() => {}
            Tree::Loop(lp, inner) => items.push(self.for_loop(&pieces, lp, inner)?),
            Tree::Leaf => {
                for (&id, domain) in &pieces {
                    items.push(self.call(id, domain)?);
                }
            }
            Tree::Sequence(branches) => {
                for branch in branches {
                    let share = pieces
                        .iter()
                        .filter_map(|(&id, domain)| Some((id, domain.intersect(branch.pieces.get(&id)?))));
                    items.push(self.node(&share.collect(), &branch.tree)?);
                }
            }
            Tree::Extension(extension) => {
                let mut inner = self.clone();
                inner.stand_ins.extend(&extension.stand_ins);
                let added = |branch: &Branch| self.node(&branch.pieces, &branch.tree);
                items = extension
                    .before
                    .iter()
                    .map(added)
                    .chain([inner.node(&pieces, &extension.body)])
                    .chain(extension.after.iter().map(added))
                    .try_collect()?;
            }
        }
        Ok(items.into_iter().exactly_one().unwrap_or_else(|items| Ast::Block(items.collect())))
    }

    fn is_uniform(&self, var: Var) -> bool {
        !vars::is_iterator(var) && !self.lanes.contains(&var)
    }

    fn for_loop(&self, pieces: &Pieces, lp: &Loop, tree: &Tree) -> Result<Ast, Error> {
        let (budget, counter) = (self.budget, vars::counter(self.level));
        let shadow = |(id, domain): (&StmtId, &Polyhedron)| {
            domain.with([Constraint::equal(counter, &lp.row[id])]).shadow(|var| !self.is_uniform(var), budget)
        };
        let shadows: Vec<_> = pieces.iter().map(shadow).try_collect()?;
        let in_context = shadows.iter().map(|shadow| shadow.intersect(&self.known)).collect_vec();
        let hull = Polyhedron::envelope(&in_context, budget)?
            .filter(|constraint| !constraint.aff().divides(|var| var == counter));
        let hull = hull.gist(&self.known, budget)?;
        if hull.is_plainly_empty() {
            return Ok(Ast::Block(Vec::new()));
        }
        let guard = hull.filter(|constraint| !constraint.aff().uses(counter));
        let Bounds { lower, upper } = hull.stated_bounds(counter);
        // With no bound that suits all statements, the loop runs to the furthest of their own.
        let side = |common: &[Aff], pick: fn(Bounds) -> Vec<Aff>| {
            let mut own = vec![common.to_vec()];
            if common.is_empty() {
                own = shadows
                    .iter()
                    .map(|shadow| {
                        Ok::<_, Error>(pick(shadow.gist(&self.known, budget)?.stated_bounds(counter)))
                    })
                    .try_collect()?;
            }
            if own.iter().any(Vec::is_empty) {
                Err(Error::Unbounded)
            } else {
                Ok(own.into_iter().sorted().dedup().collect_vec())
            }
        };
        let (mut starts, ends) = (side(&lower, |bounds| bounds.lower)?, side(&upper, |bounds| bounds.upper)?);
        let size = lp.step.size();
        let mut slack = 0;
        if let Some(anchor) = &lp.anchor
            && starts != [[anchor.clone()]]
        {
            starts
                .iter_mut()
                .flatten()
                .for_each(|start| *start = (&*start - anchor).floor_div(size) * size + anchor);
            slack = size - 1;
        }
        let facts = lower
            .iter()
            .map(|bound| Constraint::le(bound - slack, counter))
            .chain(upper.iter().map(|bound| Constraint::le(counter, bound)));
        let mut inner = Self {
            level: self.level + lp.step.levels(),
            known: self.known.intersect(&guard).with(facts),
            ..self.clone()
        };
        if let Some(Lanes { value: lane, .. }) = Lanes::new(self.level, lp.step) {
            inner.known = inner.known.with(lp.window(self.level, &lane.into()));
            inner.lanes.push(lane);
        }
        let body = inner.node(&lp.select(self.level, pieces), tree)?;
        Ok(guarded(
            guard,
            Ast::For(Box::new(For {
                level: self.level,
                lower: starts,
                upper: ends,
                step: lp.step,
                threaded: lp.threaded,
                body,
            })),
        ))
    }

    fn call(&self, id: StmtId, domain: &Polyhedron) -> Result<Ast, Error> {
        let equalities = linear::equalities(domain);
        let solve = |depth: usize| {
            let var = vars::iterator(depth);
            let own = equalities.shadow(|other| vars::is_iterator(other) && other != var, self.budget)?;
            // A value that is the same in all lanes is better than an equal one that is not.
            let values = own.stated_bounds(var).upper.into_iter();
            values
                .min_by_key(|value| (value.mentions(|other| !self.is_uniform(other)), value.terms().len()))
                .ok_or(Error::Incomplete(id))
        };
        let iterators: Vec<Aff> = (0..(self.depth)(id)).map(solve).try_collect()?;
        let condition = domain.substitute(&vars::at(&iterators)).gist(&self.known, self.budget)?;
        let is_mask = |constraint: &Constraint| constraint.aff().mentions(|var| !self.is_uniform(var));
        let call = Call {
            stmt: self.stand_ins.get(&id).copied().unwrap_or(id),
            iterators,
            mask: condition.filter(is_mask),
        };
        // A block in which no lane can be active is skipped.
        let some_lane = call
            .mask
            .intersect(&self.known.filter(is_mask))
            .shadow(|var| !self.is_uniform(var), self.budget)?;
        let guard = condition
            .filter(|constraint| !is_mask(constraint))
            .intersect(&some_lane)
            .gist(&self.known, self.budget)?;
        Ok(guarded(guard, Ast::Call(call)))
    }
}
