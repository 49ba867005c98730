//! The loops inside a block of lanes, with accumulators held in registers.

use std::collections::BTreeMap;

use itertools::Itertools;
use rhomb_schedule::{
    Branch, Distance, Extension, Group, Loop, Pieces, Row, Step, StmtId, Tree, source_order, vars,
};
use rhomb_scop::{Access, Body, Node};
use rhomb_sets::{Aff, Constraint, Polyhedron, Term, Var};

use super::staging::copying;
use super::{Planned, Planner};
use crate::Layout;
use crate::traits;

/// A loop with more constraints than this that tie it to the lanes keeps them as masks.
const MAX_SPLITS: usize = 2;

impl Planner<'_> {
    pub(super) fn lockstep(&mut self, group: &Group) -> Planned {
        let Ok(id) = group.ids().exactly_one() else {
            // The cases of one statement get loops of their own, so that most blocks run only one of them.
            let components = group.components();
            let are_cases =
                components.len() > 1 && group.ids().map(|id| &self.model[id.0].position).all_equal();
            return if are_cases {
                group.sequence(&components, |case| self.lockstep(case))
            } else {
                self.keep_outer_loop(group, Self::lockstep)
            };
        };
        let Some(target) = traits::accumulator(self.body(id)) else {
            return self.remaining_loops(group, id);
        };
        // The loops that move the accumulator go outside, if they may.
        for depth in group.free_iterators(id).into_iter().filter(|&depth| traits::mentions(target, depth)) {
            let row = group.iterator_row(depth);
            if group.distance(&row, self.budget)? != Distance::Any {
                return self.nest(group, vec![Loop::new(row, Step::Unit)], Self::lockstep);
            }
        }
        self.hold(group, id, self.body(id).clone(), false)
    }

    fn remaining_loops(&mut self, group: &Group, id: StmtId) -> Planned {
        match group.free_iterators(id)[..] {
            [depth] => self.split_interior(group, &group.iterator_row(depth)),
            _ => source_order(group, self.budget),
        }
    }

    /// Runs the remaining loops of statement `id` with the given body. If its accumulator stays in place
    /// throughout, it is loaded before them and stored after them.
    pub(super) fn hold(&mut self, group: &Group, id: StmtId, mut body: Body, prefetch: bool) -> Planned {
        let free = group.free_iterators(id);
        let loops = self.remaining_loops(group, id)?;
        let store = body.nodes.last().expect("a statement has an effect").clone();
        let target = store.place().expect("an accumulator is stored last").clone();
        let is_other = |node: &&Node| {
            node.place().is_some_and(|access| access.array == target.array)
                && !traits::is_same_element(node, &store)
        };
        let mut can_hold = !free.is_empty() && !free.iter().any(|&depth| traits::mentions(&target, depth));
        for other in body.nodes.iter().filter(is_other).filter_map(Node::place) {
            can_hold = can_hold && !self.may_meet(group, id, &target, other)?;
        }
        let (mut before, mut after) = (Vec::new(), Vec::new());
        if can_hold && let Some(domain) = self.projected(&group.pieces()[&id], &free)? {
            let array = self.add_buffer(store.ty, Layout::Registers { ty: store.ty, level: group.level() });
            let registers = Access { array, subscripts: Vec::new(), extent: 1, align: 1 };
            body.nodes
                .iter_mut()
                .filter(|node| traits::is_same_element(node, &store))
                .filter_map(Node::place_mut)
                .for_each(|access| *access = registers.clone());
            for (list, from, to, prefetch) in
                [(&mut before, &target, &registers, prefetch), (&mut after, &registers, &target, false)]
            {
                let copy = self.add_statement(id, copying(from, to, store.ty));
                self.draft.statements[copy.0].prefetch =
                    group.lanes().last().filter(|_| prefetch).map(|lanes| lanes.size);
                list.push(Branch { pieces: Pieces::from([(copy, domain.clone())]), tree: Tree::Leaf });
            }
        }
        if body == *self.body(id) {
            return Ok(loops);
        }
        let stand_ins = BTreeMap::from([(id, self.add_statement(id, body))]);
        Ok(Tree::Extension(Box::new(Extension { before, body: loops, after, stand_ins })))
    }

    /// Whether two accesses can touch one element from any two instances of a statement, in any lanes.
    pub(super) fn may_meet(&self, group: &Group, id: StmtId, a: &Access, b: &Access) -> Planned<bool> {
        let view = |access: &Access| rhomb_schedule::Access {
            kind: rhomb_schedule::AccessKind::Read,
            array: 0,
            subscripts: access.subscripts.clone(),
            extent: access.extent,
        };
        let domain = group.pieces()[&id]
            .shadow(|var| group.lanes().iter().any(|lane| lane.value == var), self.budget)?;
        let both = domain.intersect(&domain.substitute(&vars::to_sink));
        Ok(a.array == b.array && !both.excludes(view(a).meets(&view(b)).constraints(), self.budget)?)
    }

    /// The instances of `domain` with the `hidden` iterators projected out and set to zero, if that is convex.
    pub(super) fn projected(&self, domain: &Polyhedron, hidden: &[usize]) -> Planned<Option<Polyhedron>> {
        let hidden = hidden.iter().map(|&depth| vars::iterator(depth)).collect_vec();
        let projection = domain.project(|var| hidden.contains(&var), self.budget)?;
        Ok(projection
            .parts()
            .iter()
            .exactly_one()
            .ok()
            .map(|part| part.with(hidden.iter().map(|&var| Constraint::equal(var, 0)))))
    }

    /// The innermost loop under lanes. Where its bounds differ between lanes, the iterations that all lanes
    /// share get a loop of their own, which needs no masks.
    pub(super) fn split_interior(&mut self, group: &Group, row: &Row) -> Planned {
        let (counter, lp) = (vars::counter(group.level()), Loop::new(row.clone(), Step::Unit));
        let mut shared = Vec::new();
        for domain in lp.select(group.level(), group.pieces()).values() {
            let shadow = domain.shadow(vars::is_iterator, self.budget)?;
            let couples = |c: &Constraint| {
                c.aff().uses(counter)
                    && !c.aff().divides(|_| true)
                    && group.lanes().iter().any(|lane| c.aff().uses(lane.value))
            };
            shared.extend(
                shadow
                    .inequalities()
                    .filter(couples)
                    .map(|constraint| group.lanes().iter().fold(constraint, |c, lane| lane.for_all(&c))),
            );
        }
        let shared = Polyhedron::new(shared);
        let shared = shared
            .constraints()
            .iter()
            .filter(|_| shared.constraints().len() <= MAX_SPLITS)
            .filter(|c| !c.is_equality() && c.aff().uses(counter));
        let is_lower = |constraint: &Constraint| {
            constraint.aff().terms().iter().any(|(term, c)| *term == Term::Var(counter) && *c > 0)
        };
        let (mut interior, mut before, mut after) = (Polyhedron::universe(), Vec::new(), Vec::new());
        for constraint in shared.sorted_by_key(|constraint| !is_lower(constraint)) {
            if is_lower(constraint) { &mut before } else { &mut after }
                .push(interior.with(constraint.negations()));
            interior = interior.with([constraint.clone()]);
        }
        let ranges = before.into_iter().chain([interior]).chain(after.into_iter().rev());
        let at_row = |range: &Polyhedron, id: StmtId| {
            range.substitute(&|var: Var| (var == counter).then(|| Aff::clone(&row[&id])))
        };
        let parts = ranges
            .map(|range| group.restrict(|id| Some(at_row(&range, id)), self.budget))
            .collect::<Planned<Vec<_>>>()?;
        self.in_order(parts, |this, part| {
            let own = Loop::new(part.ids().map(|id| (id, row[&id].clone())).collect(), Step::Unit);
            this.nest(part, vec![own], Self::in_source_order)
        })
    }

    /// A sequence of the parts that have instances.
    pub(super) fn in_order(
        &mut self,
        parts: Vec<Group>,
        mut plan: impl FnMut(&mut Self, &Group) -> Planned,
    ) -> Planned {
        let branch = |part: &Group| Ok(Branch { pieces: part.pieces().clone(), tree: plan(self, part)? });
        parts.iter().filter(|part| !part.pieces().is_empty()).map(branch).try_collect().map(Tree::Sequence)
    }
}
