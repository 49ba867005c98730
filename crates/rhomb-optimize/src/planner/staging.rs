//! Vectors across the rows of arrays, through transposed tiles.
//!
//! A double loop whose recurrence runs along rows has its independent iterations a whole row apart. So a tile
//! of each array is *staged* in a buffer in which neighbouring lanes are neighbours:
//!
//! ```text
//! for each strip of rows, and each strip of fronts
//!   copy in what the tile reads, transposing squares in registers; its halo goes element by element
//!   for each front: run the rows in vectors
//!   copy out what it wrote
//! ```
//!
//! A front is a column, or a diagonal if each row must wait for the one above. Only elements that the source
//! accesses are copied.

use std::collections::BTreeMap;

use itertools::Itertools;
use rhomb_ir::Type;
use rhomb_schedule::{Branch, Extension, Group, Loop, Pieces, Row, Step, StmtId, Tree, vars};
use rhomb_scop::{Access, Body, Node, NodeId, NodeKind};
use rhomb_sets::{Aff, Constraint, Polyhedron, Region};

use super::{Planned, Planner};
use crate::traits::{self, Motion};
use crate::{Dimension, Layout};

/// No access may be further than this from the one that its tile is laid out for.
const MAX_REACH: i64 = 8;
/// A halo may have this many convex parts.
const MAX_HALO_PARTS: usize = 10;
/// A larger square needs more registers than any target has.
pub(super) const MAX_SQUARE: i64 = 16;

/// How a double loop is cut into tiles.
#[derive(Clone)]
pub(super) struct Tiling {
    /// The iterators across and along rows.
    pub across: usize,
    pub along: usize,
    /// The front of an instance is `along + skew * across`.
    pub skew: i64,
    pub rows: i64,
    pub fronts: i64,
    pub width: i64,
}

/// A load or store that touches what the anchor does, some iterations later.
struct Member {
    site: (StmtId, NodeId),
    across: i64,
    along: i64,
}

/// Accesses that share a buffer. The first is the *anchor*, and is the store if there is one.
pub(super) struct Stage {
    members: Vec<Member>,
    /// The iterations in which the anchor would touch an element that some member does.
    footprint: Region,
}

impl Tiling {
    fn front(&self) -> Aff {
        Aff::from(vars::iterator(self.across)) * self.skew + vars::iterator(self.along)
    }

    /// The iterations of the tile whose counters start at `level`, with margins before and after it.
    fn window(&self, level: usize, [rows, fronts]: [(i64, i64); 2]) -> Polyhedron {
        let within = |value: Aff, level: usize, size: i64, (before, after): (i64, i64)| {
            let origin = Aff::from(vars::counter(level));
            [Constraint::le(&origin + before, &value), Constraint::lt(value, origin + size + after)]
        };
        let rows = within(vars::iterator(self.across).into(), level, self.rows, rows);
        rows.into_iter().chain(within(self.front(), level + 1, self.fronts, fronts)).collect()
    }

    /// After how many iterations across and along `anchor` touches what `other` does now.
    fn offset(&self, anchor: &Access, other: &Access) -> Option<(i64, i64)> {
        let gaps =
            other.subscripts.iter().zip(&anchor.subscripts).map(|(a, b)| (a - b).as_constant()?.to_i64());
        let mut gaps = gaps.collect::<Option<Vec<_>>>().filter(|_| anchor.array == other.array)?;
        let mut steps = |depth: usize| {
            let slopes = anchor.subscripts.iter().map(|own| own.coefficient(vars::iterator(depth)).to_i64());
            let slopes = slopes.collect::<Option<Vec<_>>>()?;
            let first = slopes.iter().position(|&slope| slope != 0)?;
            let count = gaps[first] / slopes[first];
            gaps.iter_mut().zip(slopes).for_each(|(gap, slope)| *gap -= count * slope);
            Some(count).filter(|count| count.abs() <= MAX_REACH)
        };
        let offset = (steps(self.across)?, steps(self.along)?);
        gaps.iter().all(|&gap| gap == 0).then_some(offset)
    }

    fn shifted(&self, domain: &Polyhedron, member: &Member) -> Polyhedron {
        let moves = [(self.across, member.across), (self.along, member.along)];
        domain.substitute(&|var| {
            moves.iter().find(|(depth, _)| var == vars::iterator(*depth)).map(|(_, by)| Aff::from(var) - *by)
        })
    }
}

impl<'a> Planner<'a> {
    fn node(&self, (id, node): (StmtId, NodeId)) -> &'a Node {
        &self.body(id).nodes[node]
    }

    /// The accesses that need a buffer. `None` if one that is strided across rows cannot have one.
    pub(super) fn stages(&self, group: &Group, tiling: &Tiling) -> Planned<Option<Vec<Stage>>> {
        let (arrays, domain) = (&self.draft.arrays, |member: &Member| &group.pieces()[&member.site.0]);
        let sites = group.ids().flat_map(|id| (0..self.body(id).nodes.len()).map(move |node| (id, node)));
        let sites = sites.filter(|&site| self.node(site).place().is_some()).collect_vec();
        let access = |site| self.node(site).place().expect("it is a load or store");
        let mut classes: Vec<Vec<Member>> = Vec::new();
        for &site in sites
            .iter()
            .sorted_by_key(|&&site| (!self.node(site).is_store(), self.node(site).guard.is_some(), site))
        {
            let node = self.node(site);
            let [across, along] =
                [tiling.across, tiling.along].map(|depth| traits::motion(arrays, node, depth));
            let joins = |class: &Vec<Member>| {
                tiling
                    .offset(access(class[0].site), access(site))
                    .filter(|_| self.node(class[0].site).ty == node.ty)
            };
            let is_plain = access(site).extent == 1
                && !access(site).subscripts.iter().any(|subscript| subscript.divides(vars::is_iterator));
            match classes.iter().enumerate().find_map(|(index, class)| Some((index, joins(class)?))) {
                Some((index, (across, along))) => classes[index].push(Member { site, across, along }),
                None if (across, along) == (Motion::Strided, Motion::Adjacent) && is_plain => {
                    classes.push(vec![Member { site, across: 0, along: 0 }]);
                }
                None if along == Motion::Fixed && !node.is_store() => {}
                // Each front would store into the middle of what the next one loads.
                None if tiling.skew != 0 && along != Motion::Fixed && node.is_store() => return Ok(None),
                None if across == Motion::Strided || (tiling.skew != 0 && along == Motion::Strided) => {
                    return Ok(None);
                }
                None => {}
            }
        }
        let mut stages = Vec::new();
        for members in classes {
            let (anchor, is_guarded) =
                (&members[0], |member: &&Member| self.node(member.site).guard.is_some());
            let reached = |member: &Member| tiling.shifted(domain(member), member);
            let footprint: Region = members.iter().map(reached).collect();
            let whole = |member: &Member| tiling.shifted(&self.model[member.site.0.0].domain, member);
            let certain: Region = members.iter().filter(|member| !is_guarded(member)).map(whole).collect();
            let is_own = |site: &(StmtId, NodeId)| members.iter().any(|member| member.site == *site);
            // Nothing else may see the array while a tile of it is elsewhere.
            let mut others = sites
                .iter()
                .filter(|site| access(**site).array == access(anchor.site).array && !is_own(site));
            let mut is_sound =
                !others.any(|&other| self.node(other).is_store() || self.node(anchor.site).is_store());
            for member in &members {
                let writes_elsewhere =
                    self.node(member.site).is_store() && reached(member) != *domain(anchor);
                is_sound = is_sound
                    && !writes_elsewhere
                    && (!is_guarded(&member)
                        || Region::from(reached(member)).is_subset(&certain, self.budget)?);
            }
            if !is_sound {
                return Ok(None);
            }
            stages.push(Stage { members, footprint: footprint.coalesce(self.budget)? });
        }
        Ok(Some(stages))
    }

    /// Tiles a group whose statements all have the iterators of `tiling` as their free ones.
    pub(super) fn staged(
        &mut self,
        group: &Group,
        tiling: &Tiling,
        stages: &[Stage],
    ) -> Planned<Option<Tree>> {
        let level = group.level();
        let mut transfers = Vec::new();
        for stage in stages {
            let Some(parts) = self.transfers(group, tiling, stage)? else { return Ok(None) };
            transfers.push(parts);
        }
        let mut bodies: BTreeMap<StmtId, Body> = group.ids().map(|id| (id, self.body(id).clone())).collect();
        let (mut before, mut after) = (Vec::new(), Vec::new());
        for (stage, Transfers { margins, tile, is_read, halo, whole }) in stages.iter().zip(transfers) {
            let (origin, anchor) = (stage.members[0].site.0, self.node(stage.members[0].site));
            // Margins are whole vectors, which keeps the tile itself aligned.
            let [rows, fronts] = [(margins[0], tiling.width), (margins[1], 1)].map(|((low, high), grain)| {
                ((grain - 1 - low) / grain * grain, (high + grain - 1) / grain * grain)
            });
            let dimensions = [tiling.fronts + fronts.0 + fronts.1, tiling.rows + rows.0 + rows.1]
                .map(Dimension::Fixed)
                .to_vec();
            let array = self.add_buffer(
                anchor.ty,
                Layout::Buffer { ty: anchor.ty, dimensions, padded: false, private: false },
            );
            let slot = |member: &Member| {
                let front = tiling.front() - vars::counter(level + 1)
                    + (fronts.0 + member.along + tiling.skew * member.across);
                let row = Aff::from(vars::iterator(tiling.across)) - vars::counter(level)
                    + (rows.0 + member.across);
                Access { array, subscripts: vec![front, row], extent: 1, align: 1 }
            };
            for member @ Member { site: (id, node), .. } in &stage.members {
                let body = bodies.get_mut(id).expect("it is in the group");
                *body.nodes[*node].place_mut().expect("it is a load or store") = slot(member);
            }
            let (home, slot) = (anchor.place().expect("it is a load or store"), slot(&stage.members[0]));
            let mut copy = |from: &Access, to: &Access, domain: &Polyhedron, in_squares: bool| {
                let id = self.add_statement(origin, copying(from, to, anchor.ty));
                self.draft.statements[id.0].prefetch = in_squares.then_some(tiling.fronts);
                let side = tiling.width.min(MAX_SQUARE);
                let over = |(value, width, level): (Aff, i64, usize)| Loop {
                    anchor: in_squares.then(|| vars::counter(level).into()),
                    ..Loop::new(
                        Row::from([(id, value)]),
                        if in_squares { Step::Lanes { size: side, width } } else { Step::Unit },
                    )
                };
                let loops =
                    [(vars::iterator(tiling.across).into(), side, level), (tiling.front(), 1, level + 1)]
                        .map(over);
                Branch { pieces: Pieces::from([(id, domain.clone())]), tree: Tree::nest(loops, Tree::Leaf) }
            };
            before.extend(is_read.then(|| copy(home, &slot, &whole, true)));
            before.extend(halo.parts().iter().map(|part| copy(home, &slot, part, false)));
            after.extend(anchor.is_store().then(|| copy(&slot, home, &tile, true)));
        }
        let stand_ins = bodies.into_iter().map(|(id, body)| (id, self.add_statement(id, body))).collect();
        let (rows, fronts) =
            (group.iterator_row(tiling.across), group.ids().map(|id| (id, tiling.front())).collect::<Row>());
        let strips = vec![
            Loop::new(rows.clone(), Step::Strip(tiling.rows)),
            Loop::new(fronts.clone(), Step::Strip(tiling.fronts)),
        ];
        let lanes = Loop {
            anchor: Some(vars::counter(level).into()),
            ..Loop::new(
                rows,
                Step::Lanes {
                    size: if tiling.skew == 0 { tiling.rows } else { 2 * tiling.width },
                    width: tiling.width,
                },
            )
        };
        let body = |this: &mut Self, tile: &Group| {
            let body = match tiling.skew {
                0 => this.nest(tile, vec![lanes], Self::in_source_order)?,
                _ => this.nest(tile, vec![Loop::new(fronts, Step::Unit), lanes], Self::in_source_order)?,
            };
            Ok(Tree::Extension(Box::new(Extension { before, body, after, stand_ins })))
        };
        self.nest(group, strips, body).map(Some)
    }

    /// What must be copied for one tile; `None` if its halo is too ragged.
    fn transfers(&self, group: &Group, tiling: &Tiling, stage: &Stage) -> Planned<Option<Transfers>> {
        let (anchor, level) = (&stage.members[0], group.level());
        let front = |member: &Member| member.along + tiling.skew * member.across;
        let margins = [&|member: &Member| member.across, &front as &dyn Fn(&Member) -> i64].map(|offset| {
            stage.members.iter().map(offset).minmax().into_option().expect("there is an anchor")
        });
        let tile = group.pieces()[&anchor.site.0].intersect(&tiling.window(level, [(0, 0); 2]));
        let is_written = self.node(anchor.site).is_store() && self.node(anchor.site).guard.is_none();
        let sees_old_value = |member: &Member| match front(member) {
            ..0 => false,
            0 => member.across != 0 || member.site < anchor.site,
            1.. => true,
        };
        let is_read = !is_written || stage.members.iter().any(sees_old_value);
        let needed = stage.footprint.intersect(&tiling.window(level, margins).into(), self.budget)?;
        let whole = match stage.footprint.parts() {
            [convex] if is_read => convex.intersect(&tiling.window(level, [(0, 0); 2])),
            _ => tile.clone(),
        };
        let halo = needed.subtract(&whole.clone().into(), self.budget)?.coalesce(self.budget)?;
        Ok((halo.parts().len() <= MAX_HALO_PARTS).then_some(Transfers {
            margins,
            tile,
            is_read,
            whole,
            halo,
        }))
    }
}

struct Transfers {
    /// The least and greatest offsets of the members, in rows and in fronts.
    margins: [(i64, i64); 2],
    /// The anchor's own iterations, and whether their old values are needed.
    tile: Polyhedron,
    is_read: bool,
    /// What is read in squares, and what one by one.
    whole: Polyhedron,
    halo: Region,
}

pub(super) fn copying(from: &Access, to: &Access, ty: Type) -> Body {
    Body {
        nodes: vec![
            Node::new(NodeKind::Load(from.clone()), ty, []),
            Node::new(NodeKind::Store(to.clone()), ty, [0]),
        ],
    }
}
