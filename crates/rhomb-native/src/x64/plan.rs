//! What `-O2` knows about a machine function's control flow.

use cranelift_entity::SecondaryMap;

use super::machine::{Label, Machine};
use crate::flow::Flow;

/// How often a loop is expected to run for each entry.
const TRIPS: f32 = 8.0;
/// Frequencies stay between this and its inverse.
const HIGHEST: f32 = 1e12;

pub struct Plan {
    pub flow: Flow<Label>,
    /// How often each block is expected to run for one run of the function.
    pub frequencies: SecondaryMap<Label, f32>,
}

impl Plan {
    pub fn new(machine: &Machine) -> Self {
        let flow = machine.flow().with_loops();
        let mut frequencies = SecondaryMap::<Label, f32>::with_capacity(machine.blocks.len());
        // What may still leave each loop. Without this limit, many exits would seem to multiply the runs.
        let mut inside = SecondaryMap::<_, f32>::new();
        frequencies[Machine::ENTRY] = 1.0;
        for &block in &flow.order {
            if let Some(id) = flow.headed_by(block) {
                inside[id] = frequencies[block];
                frequencies[block] = (frequencies[block] * TRIPS).min(HIGHEST);
            }
            for (next, chance) in machine.chances(block) {
                let mut share = frequencies[block] * chance;
                for id in flow.nest(block).take_while(|&id| !flow.contains(id, next)) {
                    share = share.min(inside[id]);
                    inside[id] -= share / 2.0;
                }
                if flow.position(next) > flow.position(block) {
                    frequencies[next] += share.max(1.0 / HIGHEST);
                }
            }
        }
        Self { flow, frequencies }
    }
}
