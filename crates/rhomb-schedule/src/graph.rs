//! Components of small directed graphs, whose nodes are `0..n`.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use itertools::Itertools;

/// The nodes that `start` reaches through nodes that are not `seen`, each after all that it reaches.
fn finish_order(start: usize, next: &[Vec<usize>], seen: &mut [bool], order: &mut Vec<usize>) {
    let mut stack = Vec::from_iter((!std::mem::replace(&mut seen[start], true)).then_some((start, 0)));
    while let Some((node, edge)) = stack.pop() {
        match next[node].get(edge) {
            None => order.push(node),
            Some(&target) => {
                stack.push((node, edge + 1));
                stack.extend((!std::mem::replace(&mut seen[target], true)).then_some((target, 0)));
            }
        }
    }
}

fn adjacency(n: usize, edges: impl Iterator<Item = (usize, usize)>) -> Vec<Vec<usize>> {
    let mut next = vec![Vec::new(); n];
    edges.for_each(|(from, to)| next[from].push(to));
    next
}

/// The strongly connected components (Kosaraju and Sharir), each sorted, in an order in which all edges run
/// forwards. Among those that are ready, the one with the least node goes first.
pub(crate) fn strong_components(n: usize, edges: &[(usize, usize)]) -> Vec<Vec<usize>> {
    if edges.iter().all(|(from, to)| from <= to) {
        return (0..n).map(|node| vec![node]).collect();
    }
    let (next, previous) =
        (adjacency(n, edges.iter().copied()), adjacency(n, edges.iter().map(|&(from, to)| (to, from))));
    let (mut seen, mut order) = (vec![false; n], Vec::new());
    (0..n).for_each(|node| finish_order(node, &next, &mut seen, &mut order));
    // A component is known by its least node.
    let (mut leader, mut members) = (vec![0; n], vec![Vec::new(); n]);
    seen.fill(false);
    for &node in order.iter().rev() {
        let mut component = Vec::new();
        finish_order(node, &previous, &mut seen, &mut component);
        component.sort_unstable();
        if let Some(&least) = component.first() {
            component.iter().for_each(|&member| leader[member] = least);
            members[least] = component;
        }
    }
    let mut n_waiting = vec![0; n];
    edges
        .iter()
        .filter(|&&(from, to)| leader[from] != leader[to])
        .for_each(|&(_, to)| n_waiting[leader[to]] += 1);
    let mut ready: BinaryHeap<_> =
        (0..n).filter(|&node| leader[node] == node && n_waiting[node] == 0).map(Reverse).collect();
    let mut sorted = Vec::new();
    while let Some(Reverse(least)) = ready.pop() {
        for target in members[least]
            .iter()
            .flat_map(|&member| &next[member])
            .map(|&to| leader[to])
            .filter(|&to| to != least)
        {
            n_waiting[target] -= 1;
            ready.extend((n_waiting[target] == 0).then_some(Reverse(target)));
        }
        sorted.push(std::mem::take(&mut members[least]));
    }
    sorted
}

/// The components that edges connect in either direction, each sorted, by their least nodes.
pub(crate) fn weak_components(n: usize, edges: &[(usize, usize)]) -> Vec<Vec<usize>> {
    strong_components(n, &edges.iter().flat_map(|&(from, to)| [(from, to), (to, from)]).collect_vec())
}
