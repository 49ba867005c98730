//! Which lanes are active. A mask is an `i1` or a vector of them; `None` means all.

use itertools::Itertools;
use rhomb_ir::{BinaryOp, CastOp, IntPredicate, Type, Value};
use rhomb_scop::NodeId;
use rhomb_sets::Constraint;

use crate::operation::mangled;
use crate::statement::{Emitter, Lane};

/// A first lane's value is clamped to this size, so that its vector can be compared in 32 bits.
const CLAMP: i64 = 1 << 30;

impl Emitter<'_, '_> {
    /// Whether any lane of a mask is set.
    pub fn any(&mut self, mask: Value) -> Value {
        match self.k.a.type_of(mask) {
            ty @ Type::Vector(..) => self.share(("any", vec![mask]), |this| {
                this.k.a.call(Type::BOOL, &format!("llvm.vector.reduce.or.{}", mangled(ty)), &[mask])
            }),
            _ => mask,
        }
    }

    /// Two masks as operands of one type.
    fn alike(&mut self, masks: [Value; 2]) -> [Value; 2] {
        let is_vector = masks.iter().any(|&mask| matches!(self.k.a.type_of(mask), Type::Vector(..)));
        let width = self.vector.filter(|_| is_vector).map(|(_, width)| width);
        masks.map(|mask| self.broadcast(mask, width))
    }

    fn combine(&mut self, op: BinaryOp, masks: Vec<Value>) -> Option<Value> {
        masks.into_iter().dedup().reduce(|a, b| {
            let [a, b] = self.alike([a, b]);
            self.share((op.keyword(), vec![a, b]), |this| this.k.a.binary(op, a, b))
        })
    }

    fn satisfied(&mut self, constraint: &Constraint, copy: &Lane) -> Value {
        let predicate = if constraint.is_equality() { IntPredicate::Eq } else { IntPredicate::Sge };
        let in_lane = |this: &mut Self, lane: &Lane| {
            let aff = this.in_lane(constraint.aff(), lane);
            let (linear, constant) =
                (this.k.a.aff(&aff.without_constant()), this.k.a.aff(&aff.constant().into()));
            this.share(("sum", vec![linear, constant]), |this| this.k.a.add(linear, constant))
        };
        let compare = |this: &mut Self, value: Value| {
            let ty = this.k.a.type_of(value);
            let zero = this.k.a.zero(ty);
            this.share((predicate.keyword(), vec![value]), |this| this.k.a.icmp(predicate, value, zero))
        };
        let first = in_lane(self, copy);
        let vector = self
            .vector
            .map(|(index, width)| (self.k.lanes[index].value, width))
            .filter(|(lane, _)| constraint.aff().uses(*lane));
        let Some((lane, width)) = vector else { return compare(self, first) };
        let step = constraint.aff().coefficient(lane).to_i64().filter(|step| {
            step.unsigned_abs() < (CLAMP / 128) as u64 && !constraint.aff().divides(|var| var == lane)
        });
        let values = match step {
            Some(step) => {
                let steps = self.k.a.int_vector(32, (0..i64::from(width)).map(|k| k * step));
                self.share(("ramp", vec![first, steps]), |this| {
                    let [low, high] = [-CLAMP, CLAMP].map(|limit| this.k.a.i64(limit));
                    let raised = this.k.a.extremum(true, first, low);
                    let clamped = this.k.a.extremum(false, raised, high);
                    let narrow = this.k.a.cast(CastOp::Trunc, clamped, Type::I32);
                    let firsts = this.k.a.splat(narrow, width);
                    this.k.a.binary(BinaryOp::Add, firsts, steps)
                })
            }
            None => {
                let values = self.lanes_of(copy).iter().map(|lane| in_lane(self, lane)).collect_vec();
                self.k.a.vector(&values)
            }
        };
        compare(self, values)
    }

    /// The lanes of one copy that satisfy the constraints that `counts` accepts.
    fn domain_mask(&mut self, copy: &Lane, counts: impl Fn(&Constraint) -> bool) -> Option<Value> {
        let each = self
            .constraints
            .clone()
            .iter()
            .filter(|constraint| counts(constraint))
            .map(|constraint| self.satisfied(constraint, copy))
            .collect();
        self.combine(BinaryOp::And, each)
    }

    /// Where a node must run: in the lanes of its value that some active instance uses, and its guard allows.
    pub fn active(&mut self, id: NodeId, copy: &Lane) -> Option<Value> {
        self.active_under(id, copy, |_| true)
    }

    /// Like [`Self::active`], but only with the constraints that `counts` accepts.
    pub fn active_under(
        &mut self,
        id: NodeId,
        copy: &Lane,
        counts: impl Fn(&Constraint) -> bool,
    ) -> Option<Value> {
        let users =
            self.copies.iter().filter(|user| self.representative(id, user) == *copy).cloned().collect_vec();
        let guard = self.statement.body.nodes[id].guard.filter(|&guard| self.settled != Some(guard));
        let each: Option<Vec<Value>> = users.iter().map(|user| self.guarded(user, guard, &counts)).collect();
        let mask = self.combine(BinaryOp::Or, each?)?;
        Some(match self.width(id) {
            None => self.any(mask),
            width => self.broadcast(mask, width),
        })
    }

    /// The lanes of one copy that satisfy the constraints that `counts` accepts, and `guard`.
    fn guarded(
        &mut self,
        copy: &Lane,
        guard: Option<NodeId>,
        counts: impl Fn(&Constraint) -> bool,
    ) -> Option<Value> {
        let (mask, guard) = (self.domain_mask(copy, counts), guard.map(|guard| self.value(guard, copy)));
        let Some((mask, guard)) = mask.zip(guard) else { return mask.or(guard) };
        // An inactive lane's guard may be poison, which a select hides and an `and` would not.
        let [mask, guard] = self.alike([mask, guard]);
        Some(self.share(("guarded", vec![mask, guard]), |this| {
            let ty = this.k.a.type_of(mask);
            let no = this.k.a.zero(ty);
            this.k.a.select(mask, guard, no)
        }))
    }
}
