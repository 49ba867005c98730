//! The generators of a rational cone, by the double description method (Motzkin, Raiffa, Thompson and Thrall,
//! 1953), with the combinatorial test for adjacent rays (Fukuda and Prodon, 1996).
//!
//! The cone starts as the whole space, and is cut by one constraint after another. A polyhedron is the cone of
//! its constraints with the constant as one more variable. Constraints and generators are dual, so the same
//! method also finds the facets of a convex hull, and the affine forms that are non-negative on a polyhedron.

use smallvec::{SmallVec, smallvec};

use super::matrix::Matrix;
use crate::{Aff, Budget, Int, OverBudget, Polyhedron, Term, Var};

/// A vector of a cone. The cone holds its non-negative multiples, and for a line the negative ones too.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Generator {
    /// The coordinates as coefficients, and as the constant a *weight*: the denominator of a vertex, or zero for a
    /// direction. Read as an expression, a generator of the dual cone is a constraint.
    pub vector: Aff,
    pub is_line: bool,
}

/// The constraints that a ray meets exactly, a bit for each.
type Tight = SmallVec<[u64; 2]>;

struct Cone {
    /// The lines, then the rays. Column 0 is scratch, and column 1 is the weight.
    vectors: Matrix,
    n_lines: usize,
    /// One for each vector.
    tight: Vec<Tight>,
    /// The constraints so far.
    all: Tight,
    n_equalities: usize,
}

/// The generators of the vectors over `vars` whose product with each of `rows` is zero if the row is a line, and
/// otherwise not negative.
pub(crate) fn dual(rows: &[Generator], vars: &[Var], budget: &Budget) -> Result<Vec<Generator>, OverBudget> {
    let (size, none): (usize, Tight) = (1 + vars.len(), smallvec![0; rows.len().div_ceil(64)]);
    let mut vectors = Matrix::with_room(1 + size, 1 + size, 4 * size);
    for line in 0..size {
        vectors.push_row();
        vectors.set(line, 1 + line, Int::ONE);
    }
    let mut cone =
        Cone { vectors, n_lines: size, tight: vec![none.clone(); size], all: none, n_equalities: 0 };
    let (equalities, inequalities) =
        (rows.iter().filter(|row| row.is_line), rows.iter().filter(|row| !row.is_line));
    for (index, row) in equalities.chain(inequalities).enumerate() {
        let column =
            |term: &Term| 2 + vars.binary_search(&term.last_var()).expect("`vars` has every variable");
        let entries: SmallVec<[_; 8]> =
            row.vector.terms().iter().map(|(term, c)| (column(term), c)).collect();
        let vectors = &mut cone.vectors;
        for vector in 0..vectors.height() {
            let start = vectors.get(vector, 1) * row.vector.constant();
            vectors.set(
                vector,
                0,
                entries.iter().fold(start, |sum, &(column, c)| sum + vectors.get(vector, column) * c),
            );
        }
        budget.spend(vectors.height())?;
        cone.cut(index, row.is_line, budget)?;
    }
    let generator = |row| {
        let terms = cone.vectors.entries(row, 2).map(|(column, cell)| (Term::Var(vars[column - 2]), cell));
        Generator { vector: Aff::new(terms, cone.vectors.get(row, 1)), is_line: row < cone.n_lines }
    };
    Ok((0..cone.vectors.height()).map(generator).collect())
}

impl Cone {
    /// Adds a multiple of `by` to `row` so that its product with the constraint is zero.
    fn cancel(&mut self, row: usize, by: usize) {
        let (own, theirs) = (self.vectors.get(row, 0), self.vectors.get(by, 0));
        self.vectors.combine(row, &theirs.abs(), by, &(own * -theirs.signum()));
        self.vectors.reduce(row);
    }

    /// Applies the constraint whose products with the vectors are in column 0.
    fn cut(&mut self, index: usize, is_equality: bool, budget: &Budget) -> Result<(), OverBudget> {
        let (word, bit) = (index / 64, 1 << (index % 64));
        let mut new_ray = None;
        if let Some(line) = (0..self.n_lines).rfind(|&line| self.vectors.sign(line, 0) != 0) {
            // The line turns into a ray, and all other vectors slide along it onto the constraint.
            self.n_lines -= 1;
            let ray = self.n_lines;
            self.vectors.swap_rows(line, ray);
            if self.vectors.sign(ray, 0) < 0 {
                self.vectors.negate(ray);
            }
            for row in (0..self.vectors.height()).filter(|&row| row != ray) {
                if self.vectors.sign(row, 0) != 0 {
                    self.cancel(row, ray);
                }
            }
            self.tight[ray] = self.all.clone();
            self.n_equalities += usize::from(is_equality);
            new_ray = Some(ray);
        }
        if new_ray.is_none() {
            self.join_adjacent_rays(budget)?;
        }
        for row in (self.n_lines..self.vectors.height()).rev() {
            match self.vectors.sign(row, 0) {
                0 => self.tight[row][word] |= if is_equality { 0 } else { bit },
                1 if !is_equality => {}
                _ => {
                    self.vectors.swap_remove_row(row);
                    self.tight.swap_remove(row);
                }
            }
        }
        self.all[word] |= if is_equality { 0 } else { bit };
        Ok(())
    }

    /// Appends the ray in which each edge between the two sides of the constraint crosses it.
    fn join_adjacent_rays(&mut self, budget: &Budget) -> Result<(), OverBudget> {
        let rays = self.n_lines..self.vectors.height();
        let side = |sign| rays.clone().filter(|&ray| self.vectors.sign(ray, 0) == sign).collect::<Vec<_>>();
        let (inside, outside) = (side(1), side(-1));
        budget.spend(inside.len() * outside.len())?;
        let needed = (self.vectors.width() - 1 - self.n_lines - self.n_equalities).saturating_sub(2);
        for &a in &inside {
            for &b in &outside {
                let pairs = self.tight[a].iter().zip(&self.tight[b]);
                if (pairs.clone().map(|(x, y)| (x & y).count_ones()).sum::<u32>() as usize) < needed {
                    continue;
                }
                let common: Tight = pairs.map(|(x, y)| x & y).collect();
                let covers = |ray: usize| common.iter().zip(&self.tight[ray]).all(|(x, y)| x & !y == 0);
                if !rays.clone().any(|ray| ray != a && ray != b && covers(ray)) {
                    let row = self.vectors.push_row();
                    self.vectors.combine(row, &Int::ONE, b, &Int::ONE);
                    self.cancel(row, a);
                    self.tight.push(common);
                }
            }
        }
        Ok(())
    }
}

impl Polyhedron {
    /// The vertices, rays and lines of the rational polyhedron over `vars`, which are sorted and include all its
    /// variables. Constraints with floors are left out. An affine form is non-negative on the polyhedron exactly
    /// if its product with each generator is, and that with each line is zero.
    pub fn generators(&self, vars: &[Var], budget: &Budget) -> Result<Vec<Generator>, OverBudget> {
        let affine = self.constraints().iter().filter(|constraint| !constraint.aff().has_floors());
        let rows = affine.map(|c| Generator { vector: c.aff().clone(), is_line: c.is_equality() });
        let weight = Generator { vector: 1.into(), is_line: false };
        dual(&[weight].into_iter().chain(rows).collect::<Vec<_>>(), vars, budget)
    }
}
