//! Which blocks only some of the lanes may reach.

use cranelift_entity::{EntityRef, SecondaryMap};
use rhomb_ir::{BlockId, Cfg, Dominators};

use crate::uniformity::{Graph, NodeId, Rule, Uniformity};

/// For each block, a divergent branch that can reach it before its paths are certain to have met.
pub(super) fn divergent_controllers(
    graph: &Graph,
    uniformity: &Uniformity,
) -> SecondaryMap<BlockId, Option<NodeId>> {
    let end = BlockId::new(graph.successors.len());
    let mut reversed = SecondaryMap::<BlockId, Vec<BlockId>>::new();
    for (block, successors) in &graph.successors {
        successors
            .iter()
            .chain(successors.is_empty().then_some(&end))
            .for_each(|&next| reversed[next].push(block));
    }
    let post_dominators = Dominators::new(&Cfg::of_graph(end, |block| &reversed[block]));
    let (mut controllers, mut visitors) =
        (SecondaryMap::<BlockId, Option<NodeId>>::new(), SecondaryMap::<BlockId, Option<NodeId>>::new());
    for (id, node) in graph.nodes.iter().enumerate() {
        // A branch under another one's control has its paths meet no later than that one does.
        if node.rule != Rule::Branch || uniformity.causes[id].is_none() || controllers[node.block].is_some() {
            continue;
        }
        let mut waiting = graph.successors[node.block].to_vec();
        while let Some(block) = waiting.pop() {
            if Some(block) != post_dominators.parent(node.block) && visitors[block].replace(id) != Some(id) {
                controllers[block].get_or_insert(id);
                waiting.extend(&graph.successors[block]);
            }
        }
    }
    controllers
}
