//! Rational feasibility and optima of bounded unknowns, with cheap backtracking (Dutertre and de Moura, "A fast
//! linear-arithmetic solver for DPLL(T)", 2006).
//!
//! An *unknown* is a *coordinate*, or a linear *form* over the coordinates. Every constraint is a bound on an
//! unknown, so one on a single coordinate needs no row, and taking a constraint back needs no pivot. An unknown
//! in a column has an integer value within its bounds. One in a row has the value `cell 1 / cell 0`, and the
//! other cells say how that changes with the columns.

use smallvec::SmallVec;

use super::matrix::Matrix;
use crate::{Budget, Int, OverBudget};

const DENOMINATOR: usize = 0;
const VALUE: usize = 1;
const FIRST: usize = 2;
/// Stands in a column whose unknown was taken back. The column is free, and goes once it enters a row.
const GONE: u32 = u32::MAX;
/// After this many pivots, choices follow Bland's rule, which cannot cycle.
const GREEDY_PIVOTS: usize = 24;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Side {
    Lower,
    Upper,
}

impl Side {
    pub fn opposite(self) -> Self {
        if self == Self::Lower { Self::Upper } else { Self::Lower }
    }

    /// The sign of a step that leads inwards from a bound on this side.
    pub fn inwards(self) -> i64 {
        if self == Self::Lower { 1 } else { -1 }
    }
}

#[derive(Clone, Copy)]
enum Place {
    Row(u32),
    Column(u32),
}

#[derive(Clone)]
struct Unknown {
    bounds: [Option<Int>; 2],
    /// Meaningful in a column only.
    value: Int,
    place: Place,
    /// The row of `Simplex::forms`; none for a coordinate.
    form: Option<u32>,
}

/// A state to go back to.
#[derive(Clone, Copy)]
pub(super) struct Mark {
    trail: usize,
    unknowns: usize,
    conflict: bool,
}

#[derive(Clone)]
pub(super) struct Simplex {
    /// A row for each form: an unused constant, then a coefficient for each coordinate.
    pub forms: Matrix,
    table: Matrix,
    unknowns: Vec<Unknown>,
    coordinates: SmallVec<[u32; 16]>,
    in_row: SmallVec<[u32; 24]>,
    in_column: SmallVec<[u32; 16]>,
    /// The bounds that were replaced since the oldest mark.
    trail: SmallVec<[(u32, Side, Option<Int>); 4]>,
    n_marks: usize,
    /// Whether some bounds contradict each other outright.
    pub conflict: bool,
}

impl Simplex {
    /// Free coordinates at zero, with room for `n_forms` forms.
    pub fn new(n_coordinates: usize, n_forms: usize) -> Self {
        let mut simplex = Self {
            forms: Matrix::new(1 + n_coordinates, n_forms + 2),
            table: Matrix::new(FIRST + n_coordinates, n_forms + 2),
            unknowns: Vec::with_capacity(n_coordinates + n_forms + 2),
            coordinates: SmallVec::new(),
            in_row: SmallVec::new(),
            in_column: SmallVec::new(),
            trail: SmallVec::new(),
            n_marks: 0,
            conflict: false,
        };
        (0..n_coordinates).for_each(|_| simplex.register_coordinate());
        simplex
    }

    fn register_coordinate(&mut self) {
        let (id, place) = (self.unknowns.len() as u32, Place::Column(self.in_column.len() as u32));
        self.unknowns.push(Unknown { bounds: [None, None], value: Int::ZERO, place, form: None });
        self.coordinates.push(id);
        self.in_column.push(id);
    }

    /// Adds a free coordinate. No mark may be open.
    pub fn add_coordinate(&mut self) {
        self.forms.push_column();
        self.table.push_column();
        self.register_coordinate();
    }

    pub fn n_coordinates(&self) -> usize {
        self.coordinates.len()
    }

    pub fn coordinate(&self, index: usize) -> usize {
        self.coordinates[index] as usize
    }

    /// The unknown for the last row of `forms`, whose coefficients share no factor, and the sign that the row
    /// has relative to it. If `share` allows, that is a coordinate or the previous form, and the row is dropped.
    pub fn adopt_form(&mut self, share: bool) -> (usize, i64) {
        let form = self.forms.height() - 1;
        if let Some(shared) = share.then(|| self.find_form(form)).flatten() {
            self.forms.set_height(form);
            return shared;
        }
        let row = self.table.push_row();
        self.table.set(row, DENOMINATOR, Int::ONE);
        for (column, coefficient) in self.forms.entries(form, 1) {
            let unknown = &self.unknowns[self.coordinates[column - 1] as usize];
            let own = self.table.get(row, DENOMINATOR);
            match unknown.place {
                Place::Column(column) => {
                    let coefficient = coefficient * own;
                    self.table.add(row, VALUE, &(&coefficient * &unknown.value));
                    self.table.add(row, FIRST + column as usize, &coefficient);
                }
                Place::Row(source) => {
                    let theirs = self.table.get(source as usize, DENOMINATOR);
                    let common = own.gcd(&theirs);
                    let scale = theirs.div_floor(&common);
                    self.table.combine(row, &scale, source as usize, &(coefficient * own.div_floor(&common)));
                    self.table.set(row, DENOMINATOR, own * scale);
                }
            }
        }
        self.table.reduce(row);
        self.in_row.push(self.unknowns.len() as u32);
        let (place, form) = (Place::Row(row as u32), Some(form as u32));
        self.unknowns.push(Unknown { bounds: [None, None], value: Int::ZERO, place, form });
        (self.unknowns.len() - 1, 1)
    }

    fn find_form(&self, form: usize) -> Option<(usize, i64)> {
        let mut entries = self.forms.entries(form, 1);
        let (column, first) = entries.next()?;
        if entries.next().is_none() {
            return Some((self.coordinate(column - 1), first.signum()));
        }
        let previous = self.unknowns.last()?.form? as usize;
        let is_opposite = |column| self.forms.get(form, column) == -self.forms.get(previous, column);
        (1..self.forms.width()).all(is_opposite).then_some((self.unknowns.len() - 1, -1))
    }

    pub fn bound(&self, id: usize, side: Side) -> Option<&Int> {
        self.unknowns[id].bounds[side as usize].as_ref()
    }

    /// Whether the bounds of the coordinates alone keep the last row of `forms`, constant included, negative.
    pub fn is_plainly_negative(&self) -> bool {
        let form = self.forms.height() - 1;
        let greatest =
            self.forms.entries(form, 1).try_fold(self.forms.get(form, 0), |sum, (column, factor)| {
                let side = if factor > 0 { Side::Upper } else { Side::Lower };
                Some(sum + factor * self.bound(self.coordinate(column - 1), side)?)
            });
        greatest.is_some_and(|greatest| greatest < 0)
    }

    /// Adds a bound, unless there is one as tight.
    pub fn tighten(&mut self, id: usize, side: Side, limit: Int) {
        let is_inside = |value: &Int, limit: &Int| value.cmp(limit) as i64 * side.inwards() >= 0;
        if self.bound(id, side).is_some_and(|old| is_inside(old, &limit)) {
            return;
        }
        if self.bound(id, side.opposite()).is_some_and(|other| !is_inside(other, &limit)) {
            self.conflict = true;
            return;
        }
        if let Place::Column(column) = self.unknowns[id].place
            && !is_inside(&self.unknowns[id].value, &limit)
        {
            self.move_column(column as usize, limit.clone());
        }
        let old = self.unknowns[id].bounds[side as usize].replace(limit);
        if self.n_marks > 0 {
            self.trail.push((id as u32, side, old));
        }
    }

    /// Drops a bound for good, and returns it.
    pub fn release(&mut self, id: usize, side: Side) -> Option<Int> {
        self.unknowns[id].bounds[side as usize].take()
    }

    fn move_column(&mut self, column: usize, value: Int) {
        let unknown = &mut self.unknowns[self.in_column[column] as usize];
        self.table.add_column(VALUE, &(&value - &unknown.value), FIRST + column);
        unknown.value = value;
    }

    pub fn mark(&mut self) -> Mark {
        self.n_marks += 1;
        Mark { trail: self.trail.len(), unknowns: self.unknowns.len(), conflict: self.conflict }
    }

    /// Takes back the bounds and forms that were added since `mark`. The current point stays.
    pub fn undo(&mut self, mark: Mark) {
        for (id, side, old) in self.trail.drain(mark.trail..).rev() {
            self.unknowns[id as usize].bounds[side as usize] = old;
        }
        while self.unknowns.len() > mark.unknowns {
            match self.unknowns[self.unknowns.len() - 1].place {
                Place::Row(row) => self.remove_row(row as usize),
                Place::Column(column) => self.in_column[column as usize] = GONE,
            }
            self.unknowns.pop();
            self.forms.set_height(self.forms.height() - 1);
        }
        (self.n_marks, self.conflict) = (self.n_marks - 1, mark.conflict);
    }

    fn remove_row(&mut self, row: usize) {
        self.table.swap_remove_row(row);
        self.in_row.swap_remove(row);
        if let Some(&moved) = self.in_row.get(row) {
            self.unknowns[moved as usize].place = Place::Row(row as u32);
        }
    }

    /// The numerator and the denominator of an unknown's current value.
    #[inline]
    pub fn value(&self, id: usize) -> (Int, Int) {
        match self.unknowns[id].place {
            Place::Row(row) => {
                (self.table.get(row as usize, VALUE), self.table.get(row as usize, DENOMINATOR))
            }
            Place::Column(_) => (self.unknowns[id].value.clone(), Int::ONE),
        }
    }

    /// The side on which the unknown of `row` is out of bounds.
    #[inline]
    fn violation(&self, row: usize) -> Option<Side> {
        let [lower, upper] = &self.unknowns[self.in_row[row] as usize].bounds;
        let (value, denominator) = (self.table.get(row, VALUE), self.table.get(row, DENOMINATOR));
        let compare = |limit: &Int| {
            if denominator == 1 { value.cmp(limit) } else { value.cmp(&(limit * &denominator)) }
        };
        if lower.as_ref().is_some_and(|lower| compare(lower).is_lt()) {
            Some(Side::Lower)
        } else {
            upper.as_ref().is_some_and(|upper| compare(upper).is_gt()).then_some(Side::Upper)
        }
    }

    /// The bound that the unknown of `column` meets when it moves in the direction `sign`.
    fn limit(&self, column: usize, sign: i64) -> Option<&Int> {
        self.unknowns.get(self.in_column[column] as usize)?.bounds[usize::from(sign > 0)].as_ref()
    }

    /// A column that can move `row` in the direction `sign`. The greedy choice favours one that meets no bound,
    /// and then small coefficients, which keep values whole.
    fn entering(&self, row: usize, sign: i64, greedy: bool) -> Option<usize> {
        let candidates = self.table.entries(row, FIRST).filter_map(|(column, coefficient)| {
            let (column, id) = (column - FIRST, self.in_column[column - FIRST]);
            let limit = self.limit(column, sign * coefficient.signum());
            let merit = if greedy { (!coefficient.is_unit(), limit.is_some()) } else { (false, false) };
            let is_stuck = limit.is_some_and(|limit| *limit == self.unknowns[id as usize].value);
            (!is_stuck).then_some((merit, id.wrapping_add(1), column))
        });
        candidates.min().map(|(.., column)| column)
    }

    /// Moves the unknown of `row` to its bound on `side`, and exchanges it with that of `column`.
    fn pivot(&mut self, row: usize, column: usize, side: Side) {
        let (leaving, entering) = (self.in_row[row], self.in_column[column]);
        let limit = self.bound(leaving as usize, side).expect("the unknown has met this bound").clone();
        self.table.add(row, VALUE, &-(&limit * &self.table.get(row, DENOMINATOR)));
        self.table.pivot(row, FIRST + column, |_| {});
        (self.in_row[row], self.in_column[column]) = (entering, leaving);
        self.unknowns[leaving as usize].value = limit;
        self.unknowns[leaving as usize].place = Place::Column(column as u32);
        match self.unknowns.get_mut(entering as usize) {
            Some(unknown) => {
                unknown.place = Place::Row(row as u32);
                self.table.add(row, VALUE, &(&unknown.value * &self.table.get(row, DENOMINATOR)));
            }
            None => self.remove_row(row),
        }
    }

    /// Moves to a rational point within all bounds. Returns false if there is none.
    pub fn restore(&mut self, budget: &Budget) -> Result<bool, OverBudget> {
        let mut pivots = 0;
        while !self.conflict {
            let greedy = pivots < GREEDY_PIVOTS;
            let mut violated =
                (0..self.in_row.len()).rev().filter_map(|row| Some((row, self.violation(row)?)));
            let worst =
                if greedy { violated.next() } else { violated.min_by_key(|&(row, _)| self.in_row[row]) };
            let Some((row, side)) = worst else { return Ok(true) };
            let Some(column) = self.entering(row, side.inwards(), greedy) else { break };
            budget.spend(self.in_row.len())?;
            self.pivot(row, column, side);
            pivots += 1;
        }
        Ok(false)
    }

    /// From a point within all bounds, moves an unknown as far as it goes towards `side`. Returns false if
    /// nothing stops it. The unknown has no bounds of its own, and is in a row.
    pub fn push_towards(&mut self, id: usize, side: Side, budget: &Budget) -> Result<bool, OverBudget> {
        loop {
            let Place::Row(goal) = self.unknowns[id].place else {
                unreachable!("only a bound leads to a column")
            };
            let Some(column) = self.entering(goal as usize, -side.inwards(), false) else { return Ok(true) };
            budget.spend(self.in_row.len())?;
            let sign = -side.inwards() * self.table.sign(goal as usize, FIRST + column);
            // How far the column can move, as a fraction, and the row that then meets a bound.
            let own = self.limit(column, sign).cloned();
            let room = |limit: &Int| (limit - &self.unknowns[self.in_column[column] as usize].value).abs();
            let mut nearest = own.as_ref().map(|limit| (room(limit), Int::ONE, None));
            for row in 0..self.in_row.len() {
                let rate = self.table.get(row, FIRST + column);
                let side = if rate.signum() * sign > 0 { Side::Upper } else { Side::Lower };
                let Some(limit) = self.bound(self.in_row[row] as usize, side).filter(|_| rate != 0) else {
                    continue;
                };
                let room = (limit * &self.table.get(row, DENOMINATOR) - self.table.get(row, VALUE)).abs();
                let is_nearer = |(least, by, stop): &(Int, Int, Option<(usize, Side)>)| {
                    let id = stop.map_or(0, |(row, _)| self.in_row[row]);
                    (&room * by, self.in_row[row]) < (least * &rate.abs(), id)
                };
                if nearest.as_ref().is_none_or(is_nearer) {
                    nearest = Some((room, rate.abs(), Some((row, side))));
                }
            }
            match (nearest, own) {
                (Some((.., Some((row, side)))), _) => self.pivot(row, column, side),
                (_, Some(limit)) => self.move_column(column, limit),
                _ => return Ok(false),
            }
        }
    }

    /// Every bound as a row `constant + coefficients . coordinates >= 0`.
    pub fn inequalities(&self) -> Matrix {
        let mut rows = Matrix::new(self.forms.width(), self.unknowns.len());
        for (id, unknown) in self.unknowns.iter().enumerate() {
            for side in [Side::Lower, Side::Upper] {
                let Some(limit) = self.bound(id, side) else { continue };
                let (row, sign) = (rows.push_row(), Int::from(side.inwards()));
                match (unknown.form, self.coordinates.binary_search(&(id as u32))) {
                    (Some(form), _) => rows.add_row_of(row, &sign, &self.forms, form as usize),
                    (None, Ok(index) | Err(index)) => rows.set(row, 1 + index, sign.clone()),
                }
                rows.set(row, 0, -(limit * &sign));
            }
        }
        rows
    }
}
