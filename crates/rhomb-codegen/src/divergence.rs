//! Loops inside a statement, whose lanes leave at different times.
//!
//! All copies go round together until the last lane has left. The loop's `Begin` is the mask of the lanes
//! that are still in it. It guards every effect, and decides which lanes update their `Final` values. If the loop
//! is uniform, that mask is a scalar and the loop an ordinary one.

use itertools::Itertools;
use rhomb_ir::{Attachment, BinaryOp, BlockId, Type, Value};
use rhomb_scop::{NodeId, NodeKind};

use crate::statement::{Emitter, Lane};

impl Emitter<'_, '_> {
    /// The stack slot that holds a node's value from round to round.
    fn slot(&mut self, id: NodeId, copy: &Lane) -> (Type, Value) {
        let ty = Self::widened(self.statement.body.nodes[id].ty, self.width(id));
        (ty, *self.slots.entry((id, self.representative(id, copy))).or_insert_with(|| self.k.a.alloca(ty, 1)))
    }

    pub fn read_slot(&mut self, id: NodeId, copy: &Lane) -> Value {
        let (ty, slot) = self.slot(id, copy);
        self.k.a.load(ty, slot, 1)
    }

    fn write_slot(&mut self, id: NodeId, copy: &Lane, value: Value) {
        let (value, (_, slot)) = (self.broadcast(value, self.width(id)), self.slot(id, copy));
        self.k.a.store(value, slot, 1);
    }

    fn users(&self, id: NodeId, kind: NodeKind) -> Vec<NodeId> {
        self.statement.body.users(id).filter(|&user| self.statement.body.nodes[user].kind == kind).collect()
    }

    /// Sets up the first round, and returns the block at which each round starts.
    pub fn begin_loop(&mut self, begin: NodeId) -> BlockId {
        let nodes = &self.statement.body.nodes;
        for copy in self.copies.clone() {
            let entering =
                self.active(begin, &self.representative(begin, &copy)).unwrap_or_else(|| self.k.a.bool(true));
            self.write_slot(begin, &copy, entering);
            for carried in self.users(begin, NodeKind::Carried) {
                self.write_slot(carried, &copy, self.value(nodes[carried].args[1], &copy));
            }
            for last in self.users(self.users(begin, NodeKind::Repeat)[0], NodeKind::Final) {
                let zero = self.k.a.zero(nodes[last].ty);
                self.write_slot(last, &copy, zero);
            }
        }
        let head = self.k.a.func.add_block();
        self.k.a.jump(head);
        self.k.a.block = head;
        head
    }

    pub fn repeat_loop(&mut self, repeat: NodeId, head: BlockId) {
        let nodes = &self.statement.body.nodes;
        let [begin, again, ref carried @ ..] = nodes[repeat].args[..] else {
            unreachable!("a repeat has a start and a condition")
        };
        for copy in self.copies.clone() {
            for last in self.users(repeat, NodeKind::Final) {
                let (new, old) = (
                    self.broadcast(self.value(nodes[last].args[1], &copy), self.width(last)),
                    self.read_slot(last, &copy),
                );
                let inside = self.value(begin, &copy);
                let kept = self.k.a.select(inside, new, old);
                self.write_slot(last, &copy, kept);
            }
            for (&target, &next) in carried.iter().tuples().chain([(&begin, &again)]) {
                self.write_slot(target, &copy, self.value(next, &copy));
            }
        }
        let staying = self.copies.iter().map(|copy| self.value(again, copy)).collect_vec();
        let staying = self.k.a.combine(BinaryOp::Or, staying);
        let (any, after) = (self.any(staying), self.k.a.func.add_block());
        self.k.a.branch(any, head, after);
        let branch = self.k.a.func.terminator(self.k.a.block);
        self.k.a.func[branch].attachments.push(Attachment::FinishedLoop);
        self.k.a.block = after;
    }
}
