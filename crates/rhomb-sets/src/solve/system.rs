//! Constraints as dense rows over the lattice that their equalities leave.
//!
//! Each term is an integer affine function of the simplex's coordinates. An equality is solved by a unimodular
//! change of coordinates that removes one of them (Pugh, "The Omega test", 1991), so `x = 32 floor(x / 32)`
//! leaves one coordinate `t` with `x = 32t`. Inequalities are rounded in those coordinates: `x >= 1` becomes
//! `t >= 1`. That makes the rational relaxation exact for nearly all real systems.

use smallvec::SmallVec;

use super::matrix::Matrix;
use super::search;
use super::simplex::{Side, Simplex};
use crate::{Aff, Budget, Constraint, Int, OverBudget, Rational, Term, Var};

#[derive(Clone)]
pub(super) struct System {
    terms: Vec<Term>,
    /// A row for each term: a constant, then a coefficient for each coordinate.
    values: Matrix,
    pub simplex: Simplex,
}

/// A constraint, as a bound on an unknown of the simplex.
pub(super) enum Bound {
    Constant(bool),
    /// The unknown, the side, and the limit.
    On(usize, Side, Int),
}

fn collect_vars(aff: &Aff, vars: &mut Vec<Term>) {
    for (term, _) in aff.terms() {
        match term {
            Term::Floor(floor) => collect_vars(floor.numerator(), vars),
            Term::Var(var) if !vars.iter().any(|known| known.as_var() == Some(*var)) => {
                vars.push(term.clone())
            }
            Term::Var(_) => {}
        }
    }
}

impl System {
    pub fn new<'a>(constraints: impl Iterator<Item = &'a Constraint> + Clone) -> Self {
        let (mut terms, mut n_forms) = (Vec::with_capacity(16), 0);
        for constraint in constraints.clone() {
            collect_vars(constraint.aff(), &mut terms);
            n_forms += usize::from(constraint.aff().terms().len() > 1);
        }
        let mut values = Matrix::new(1 + terms.len(), terms.len() + 3);
        for index in 0..terms.len() {
            values.push_row();
            values.set(index, 1 + index, Int::ONE);
        }
        let mut lattice = Lattice { terms, values, pending: Matrix::default(), conflict: false };
        lattice.pending = Matrix::new(lattice.values.width(), 0);
        Self::from_lattice(lattice, constraints, n_forms)
    }

    fn from_lattice<'a>(
        mut lattice: Lattice,
        constraints: impl Iterator<Item = &'a Constraint> + Clone,
        n_forms: usize,
    ) -> Self {
        constraints.clone().filter(|c| c.is_equality()).for_each(|equality| lattice.solve(equality.aff()));
        let Lattice { terms, values, pending, conflict } = lattice;
        let mut system =
            Self { terms, simplex: Simplex::new(values.width() - 1, n_forms + pending.height()), values };
        system.simplex.conflict = conflict;
        system.add_rows(&pending);
        for inequality in constraints.filter(|c| !c.is_equality()) {
            system.learn(inequality.aff());
            system.add(inequality);
        }
        system
    }

    /// Adds constraints for good. Equalities change the coordinates, and start the simplex afresh.
    pub fn assume(&mut self, constraints: &[Constraint]) {
        if constraints.iter().any(Constraint::is_equality) {
            let lattice = Lattice {
                terms: std::mem::take(&mut self.terms),
                values: std::mem::take(&mut self.values),
                pending: self.simplex.inequalities(),
                conflict: self.simplex.conflict,
            };
            *self = Self::from_lattice(lattice, constraints.iter(), constraints.len());
            return;
        }
        for inequality in constraints {
            self.learn(inequality.aff());
            self.add(inequality);
        }
    }

    fn add_rows(&mut self, rows: &Matrix) {
        for row in 0..rows.height() {
            let form = self.simplex.forms.push_row();
            self.simplex.forms.add_row_of(form, &Int::ONE, rows, row);
            let bound = self.adopt(true);
            self.impose(bound);
        }
    }

    /// Whether `aff` has a floor that [`Self::learn`] would have to define.
    pub fn has_new_floor(&self, aff: &Aff) -> bool {
        let floors = aff.terms().iter().rev().take_while(|(term, _)| term.as_var().is_none());
        floors.into_iter().any(|(term, _)| !self.terms.contains(term))
    }

    /// Gives a value to each term of `aff` that has none yet. No mark may be open.
    pub fn learn(&mut self, aff: &Aff) {
        if aff.terms().iter().all(|(term, _)| position(&self.terms, term).is_some()) {
            return;
        }
        let mut pending = Matrix::new(self.values.width(), 0);
        define_terms(aff, &mut self.terms, &mut self.values, &mut pending);
        (self.simplex.n_coordinates()..self.values.width() - 1).for_each(|_| self.simplex.add_coordinate());
        self.add_rows(&pending);
    }

    /// Appends `sign * aff + offset` to the simplex's forms. Its terms must be known.
    fn stage(&mut self, aff: &Aff, sign: i64, offset: i64) {
        let form = translate(aff, &self.terms, &self.values, &mut self.simplex.forms);
        if sign < 0 {
            self.simplex.forms.negate(form);
        }
        self.simplex.forms.add(form, 0, &offset.into());
    }

    /// The bound that says that the staged row is not negative.
    fn adopt(&mut self, share: bool) -> Bound {
        let forms = &mut self.simplex.forms;
        let form = forms.height() - 1;
        let content = forms.content(form, 1);
        if content.is_zero() {
            let holds = forms.sign(form, 0) >= 0;
            forms.set_height(form);
            return Bound::Constant(holds);
        }
        forms.divide(form, &content);
        let constant = forms.get(form, 0);
        match self.simplex.adopt_form(share) {
            (id, 1) => Bound::On(id, Side::Lower, -constant),
            (id, _) => Bound::On(id, Side::Upper, constant),
        }
    }

    /// `aff >= 0` as a bound on an unknown that nothing else bounds. Its terms must be known.
    pub fn own_bound(&mut self, aff: &Aff) -> Bound {
        self.stage(aff, 1, 0);
        self.adopt(false)
    }

    pub fn impose(&mut self, bound: Bound) {
        match bound {
            Bound::Constant(holds) => self.simplex.conflict |= !holds,
            Bound::On(id, side, limit) => self.simplex.tighten(id, side, limit),
        }
    }

    /// Adds `sign * aff + offset >= 0`. Its terms must be known.
    pub fn add_inequality(&mut self, aff: &Aff, sign: i64, offset: i64) {
        self.stage(aff, sign, offset);
        if self.simplex.is_plainly_negative() {
            self.simplex.forms.set_height(self.simplex.forms.height() - 1);
            self.simplex.conflict = true;
        } else {
            let bound = self.adopt(true);
            self.impose(bound);
        }
    }

    /// Adds a constraint whose terms are known, without a change of coordinates.
    pub fn add(&mut self, constraint: &Constraint) {
        self.add_inequality(constraint.aff(), 1, 0);
        if constraint.is_equality() {
            self.add_inequality(constraint.aff(), -1, 0);
        }
    }

    pub fn has_point(&mut self, budget: &Budget) -> Result<bool, OverBudget> {
        Ok(search::find(&mut self.simplex, budget)?.is_some())
    }

    /// The value of each variable at some integer point.
    pub fn sample(&mut self, budget: &Budget) -> Result<Option<Vec<(Var, Int)>>, OverBudget> {
        let Some(found) = search::find(&mut self.simplex, budget)? else { return Ok(None) };
        let point = found.coordinates(&self.simplex);
        let value = |row| {
            self.values.entries(row, 1).fold(self.values.get(row, 0), |sum, (c, a)| sum + a * &point[c - 1])
        };
        let vars = self.terms.iter().enumerate().filter_map(|(row, term)| Some((term.as_var()?, value(row))));
        Ok(Some(vars.collect()))
    }

    /// The least value of `aff` at a rational point; `None` if it has no lower bound. The simplex must be at a
    /// point within its bounds, and the terms must be known.
    pub fn rational_minimum(&mut self, aff: &Aff, budget: &Budget) -> Result<Option<Rational>, OverBudget> {
        let mark = self.simplex.mark();
        self.stage(aff, 1, 0);
        let constant = self.simplex.forms.get(self.simplex.forms.height() - 1, 0);
        let (id, _) = self.simplex.adopt_form(false);
        let is_bounded = self.simplex.push_towards(id, Side::Lower, budget);
        let (numerator, denominator) = self.simplex.value(id);
        self.simplex.undo(mark);
        Ok(is_bounded?.then(|| Rational::new(numerator + constant * &denominator, denominator)))
    }

    /// `(r, m)` such that the equalities give `aff = r` modulo `m`, with `m` as large as can be; 0 if they fix it.
    pub fn residue(&mut self, aff: &Aff) -> (Int, Int) {
        self.stage(aff, 1, 0);
        let forms = &mut self.simplex.forms;
        let form = forms.height() - 1;
        let residue = (forms.get(form, 0), forms.content(form, 1));
        forms.set_height(form);
        residue
    }
}

#[inline]
fn position(terms: &[Term], term: &Term) -> Option<usize> {
    match term {
        Term::Var(var) => terms.iter().position(|known| known.as_var() == Some(*var)),
        Term::Floor(_) => terms.iter().rposition(|known| known == term),
    }
}

/// Appends `aff` over the coordinates to `rows`, and returns its index.
fn translate(aff: &Aff, terms: &[Term], values: &Matrix, rows: &mut Matrix) -> usize {
    let row = rows.push_row();
    rows.set(row, 0, aff.constant().clone());
    for (term, coefficient) in aff.terms() {
        rows.add_row_of(row, coefficient, values, position(terms, term).expect("the term is known"));
    }
    row
}

/// Gives each new term a coordinate, and appends the two inequalities that define a floor to `pending`. A
/// division that the lattice makes exact needs neither.
fn define_terms(aff: &Aff, terms: &mut Vec<Term>, values: &mut Matrix, pending: &mut Matrix) {
    for (term, _) in aff.terms() {
        if position(terms, term).is_some() {
            continue;
        }
        let mut definition = None;
        if let Term::Floor(floor) = term {
            define_terms(floor.numerator(), terms, values, pending);
            definition = Some((translate(floor.numerator(), terms, values, pending), floor.denominator()));
        }
        let row = values.push_row();
        terms.push(term.clone());
        if let Some((numerator, denominator)) = definition
            && pending.content(numerator, 1).is_multiple_of(denominator)
        {
            values.add_row_of(row, &Int::ONE, pending, numerator);
            values.divide(row, denominator);
            pending.set_height(numerator);
            continue;
        }
        let column = values.push_column();
        pending.push_column();
        values.set(row, column, Int::ONE);
        if let Some((remainder, denominator)) = definition {
            pending.set(remainder, column, -denominator);
            let room = pending.push_row();
            pending.set(room, 0, denominator - &Int::ONE);
            pending.combine(room, &Int::ONE, remainder, &Int::from(-1));
        }
    }
}

/// A system while its equalities are solved.
struct Lattice {
    terms: Vec<Term>,
    values: Matrix,
    /// The inequalities so far.
    pending: Matrix,
    conflict: bool,
}

impl Lattice {
    /// Removes one coordinate with `aff = 0`.
    fn solve(&mut self, aff: &Aff) {
        define_terms(aff, &mut self.terms, &mut self.values, &mut self.pending);
        let row = translate(aff, &self.terms, &self.values, &mut self.pending);
        let content = self.pending.content(row, 1);
        self.conflict |= content.gcd(&self.pending.get(row, 0)) != content;
        if !content.is_zero() && !self.conflict {
            self.pending.divide(row, &content);
            while !self.reduce(row) {}
        }
        self.pending.set_height(row);
    }

    /// One step of Euclid's algorithm on the coefficients of an equality. With a unit coefficient it removes
    /// that coordinate, and returns true.
    fn reduce(&mut self, row: usize) -> bool {
        let entries: SmallVec<[(usize, Int); 8]> = self.pending.entries(row, 0).collect();
        let coefficients = entries.iter().rev().filter(|(column, _)| *column > 0);
        let (pivot, size) = coefficients.min_by_key(|(_, cell)| cell.abs()).expect("the content is 1");
        let half = size.abs().div_floor(&2.into());
        for (column, cell) in entries.iter().filter(|(column, _)| column != pivot) {
            let quotient = (cell + &half).div_floor(&size.abs()) * -size.signum();
            self.values.add_column(*column, &quotient, *pivot);
            self.pending.add_column(*column, &quotient, *pivot);
        }
        if size.is_unit() {
            self.values.swap_remove_column(*pivot);
            self.pending.swap_remove_column(*pivot);
        }
        size.is_unit()
    }
}
