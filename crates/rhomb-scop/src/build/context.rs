//! What is known of the parameters: from `llvm.assume` before the nest, and from the user.
//!
//! Either kind narrows the domains, and either is checked at run time like any other assumption.

use itertools::Itertools;
use rhomb_ir::Op;
use rhomb_sets::{Budget, OverBudget, Polyhedron, Set, Var};

use super::Scope;
use super::affine::Evaluator;

pub(super) fn gather(
    scope: Scope,
    evaluator: &mut Evaluator,
    user: Option<&Set>,
    budget: &Budget,
) -> Result<Polyhedron, OverBudget> {
    let super::Source { func, dominators, .. } = scope.source;
    let (mut context, n_params) = (Polyhedron::universe(), evaluator.table.params().count());
    let before = std::iter::successors(Some(scope.nest.entry), |&block| dominators.parent(block));
    let insts = before.flat_map(|block| &func.blocks[block].insts).map(|&id| &func[id]);
    for assume in insts.filter(|inst| func.callee(inst).is_some_and(|name| &**name == "llvm.assume")) {
        // A fact about other values than the nest's would only add parameters.
        let fact = evaluator.attempt(|evaluator| {
            matches!(func.def(assume.call_args()[0])?.op, Op::ICmp(_) | Op::Select | Op::Binary(_))
                .then_some(())?;
            let test = evaluator.condition(assume.call_args()[0], scope.nest.entry)?;
            test.holds.into_iter().exactly_one().ok().filter(|_| evaluator.table.params().count() == n_params)
        });
        context = context.intersect(&fact.unwrap_or_default());
    }
    if let Some(user) = user {
        let names = evaluator.table.param_names(scope.source);
        let own = |var: Var| {
            names
                .iter()
                .position(|name| Some(name) == user.params().get(var.index()))
                .map(rhomb_schedule::vars::param)
        };
        let known =
            Polyhedron::envelope(user.region().parts(), budget)?.shadow(|var| own(var).is_none(), budget)?;
        context = context.intersect(&known.substitute(&|var| own(var).map(Into::into)));
    }
    Ok(context)
}
