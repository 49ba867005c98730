//! Dense integer matrices, and the row and column operations of all the dense algorithms.
//!
//! Cells are machine words until one result does not fit. The matrix then turns into big integers, and the
//! operation goes on from the cell that overflowed. So algorithms are written once, never start again, and
//! take the same steps whatever the size of their numbers.

use smallvec::SmallVec;

use crate::Int;
use crate::int::small_gcd;

/// Rows have room for this many more columns than they were made with.
const SPARE_COLUMNS: usize = 2;

#[derive(Clone, Default)]
pub(crate) struct Matrix {
    /// The cells by rows. One of the two is empty, and cells past `width` are zero.
    small: Vec<i64>,
    big: Vec<Int>,
    is_big: bool,
    height: usize,
    width: usize,
    stride: usize,
}

impl Matrix {
    /// No rows, with room for `capacity`.
    pub fn new(width: usize, capacity: usize) -> Self {
        Self::with_room(width, width + SPARE_COLUMNS, capacity)
    }

    /// No rows, with room for `capacity` rows of `stride` columns.
    pub fn with_room(width: usize, stride: usize, capacity: usize) -> Self {
        Self { small: Vec::with_capacity(stride * capacity), width, stride, ..Self::default() }
    }

    pub fn from_rows(rows: &[Vec<Int>], width: usize) -> Self {
        let mut matrix = Self::with_room(width, width, rows.len());
        for cells in rows {
            let row = matrix.push_row();
            cells.iter().enumerate().for_each(|(column, cell)| matrix.set(row, column, cell.clone()));
        }
        matrix
    }

    pub fn identity(size: usize) -> Self {
        let mut identity = Self::new(size, size);
        for k in 0..size {
            identity.push_row();
            identity.set(k, k, Int::ONE);
        }
        identity
    }

    #[inline]
    pub fn height(&self) -> usize {
        self.height
    }

    #[inline]
    pub fn width(&self) -> usize {
        self.width
    }

    #[inline]
    pub fn get(&self, row: usize, column: usize) -> Int {
        let index = row * self.stride + column;
        self.small.get(index).map_or_else(|| self.big[index].clone(), |&small| small.into())
    }

    #[inline]
    pub fn sign(&self, row: usize, column: usize) -> i64 {
        let index = row * self.stride + column;
        self.small.get(index).map_or_else(|| self.big[index].signum(), |small| small.signum())
    }

    #[inline]
    pub fn set(&mut self, row: usize, column: usize, value: Int) {
        let index = row * self.stride + column;
        match (self.small.get_mut(index), value.to_i64()) {
            (Some(cell), Some(small)) => *cell = small,
            _ => self.set_big(index, value),
        }
    }

    #[cold]
    fn set_big(&mut self, index: usize, value: Int) {
        self.big.extend(self.small.drain(..).map(Int::from));
        self.is_big = true;
        self.big[index] = value;
    }

    /// Adds `amount` to one cell.
    #[inline]
    pub fn add(&mut self, row: usize, column: usize, amount: &Int) {
        self.set(row, column, &self.get(row, column) + amount);
    }

    /// The cells of a row that are not zero, from column `start` on.
    #[inline]
    pub fn entries(&self, row: usize, start: usize) -> impl Iterator<Item = (usize, Int)> {
        (start..self.width).filter(move |&c| self.sign(row, c) != 0).map(move |c| (c, self.get(row, c)))
    }

    pub fn row(&self, row: usize) -> Vec<Int> {
        (0..self.width).map(|column| self.get(row, column)).collect()
    }

    /// The cells of a row as machine words; none if the matrix is big.
    #[inline]
    fn words(&self, row: usize) -> &[i64] {
        self.small.get(row * self.stride..row * self.stride + self.width).unwrap_or(&[])
    }

    /// Drops rows from the end, or appends rows of zeros.
    #[inline]
    pub fn set_height(&mut self, height: usize) {
        self.height = height;
        if self.is_big {
            self.big.resize(height * self.stride, Int::ZERO);
        } else {
            self.small.resize(height * self.stride, 0);
        }
    }

    /// Appends a row of zeros, and returns its index.
    #[inline]
    pub fn push_row(&mut self) -> usize {
        self.set_height(self.height + 1);
        self.height - 1
    }

    /// Removes a row, and puts the last one in its place.
    pub fn swap_remove_row(&mut self, row: usize) {
        self.swap_rows(row, self.height - 1);
        self.set_height(self.height - 1);
    }

    pub fn swap_rows(&mut self, a: usize, b: usize) {
        for column in (0..self.width).filter(|_| a != b) {
            let (a, b) = (a * self.stride + column, b * self.stride + column);
            if self.is_big { self.big.swap(a, b) } else { self.small.swap(a, b) }
        }
    }

    /// Appends a column of zeros, and returns its index.
    pub fn push_column(&mut self) -> usize {
        if self.width == self.stride {
            let mut wider = Self::with_room(self.width, self.width + self.width / 2 + 4, self.height + 4);
            for row in 0..self.height {
                wider.push_row();
                wider.add_row_of(row, &Int::ONE, self, row);
            }
            *self = wider;
        }
        self.width += 1;
        self.width - 1
    }

    /// Removes a column, and puts the last one in its place.
    pub fn swap_remove_column(&mut self, column: usize) {
        self.width -= 1;
        for row in 0..self.height {
            self.set(row, column, self.get(row, self.width));
            self.set(row, self.width, Int::ZERO);
        }
    }

    /// Adds `factor` times column `source` to column `target`.
    pub fn add_column(&mut self, target: usize, factor: &Int, source: usize) {
        for row in 0..self.height {
            if self.sign(row, source) != 0 {
                self.add(row, target, &(factor * &self.get(row, source)));
            }
        }
    }

    /// Adds `factor` times a row of another matrix, which is no wider, to `row`.
    #[inline]
    pub fn add_row_of(&mut self, row: usize, factor: &Int, other: &Self, source: usize) {
        let mut done = 0;
        if let (Some(factor), Some(cells)) = (factor.to_i64(), self.small.get_mut(row * self.stride..)) {
            done = combine_words(cells, 1, other.words(source), factor);
        }
        for column in done..other.width {
            self.add(row, column, &(factor * &other.get(source, column)));
        }
    }

    /// Sets `row` to `a * row + b * source`. The two are different rows.
    #[inline]
    pub fn combine(&mut self, row: usize, a: &Int, source: usize, b: &Int) {
        let ranges = [row, source].map(|row| row * self.stride..row * self.stride + self.width);
        let mut done = 0;
        if let (Some(a), Some(b), Ok([cells, other])) =
            (a.to_i64(), b.to_i64(), self.small.get_disjoint_mut(ranges))
        {
            done = combine_words(cells, a, other, b);
        }
        for column in done..self.width {
            self.set(row, column, a * &self.get(row, column) + b * &self.get(source, column));
        }
    }

    pub fn negate(&mut self, row: usize) {
        (0..self.width).for_each(|column| self.set(row, column, -self.get(row, column)));
    }

    /// The greatest common divisor of a row's cells from column `start` on.
    pub fn content(&self, row: usize, start: usize) -> Int {
        let mut words = self.words(row).iter().skip(start).filter(|&&word| word != 0);
        let small = words.try_fold(0, |gcd, &word| match small_gcd(word, gcd) {
            Some(gcd) if gcd != 1 => Ok(gcd),
            stop => Err(stop),
        });
        match small {
            Ok(gcd) | Err(Some(gcd)) if !self.is_big => gcd.into(),
            _ => self
                .entries(row, start)
                .fold(Int::ZERO, |gcd, (_, cell)| if gcd == 1 { gcd } else { cell.gcd(&gcd) }),
        }
    }

    /// Divides a row by a positive number, rounding down.
    pub fn divide(&mut self, row: usize, divisor: &Int) {
        for column in (0..self.width).filter(|_| *divisor != 1) {
            if self.sign(row, column) != 0 {
                self.set(row, column, self.get(row, column).div_floor(divisor));
            }
        }
    }

    /// Divides a row by the greatest common divisor of all its cells.
    pub fn reduce(&mut self, row: usize) {
        let content = self.content(row, 0);
        if content > 1 {
            self.divide(row, &content);
        }
    }

    /// The simplex step. Each row reads `cell 0 * its quantity = cell 1 + the other cells times their columns'
    /// quantities`, with cell 0 positive. Afterwards `column` stands for the quantity of `row`, and `row` gives
    /// the quantity that `column` stood for. `changed` hears of every other row that changes.
    pub fn pivot(&mut self, row: usize, column: usize, mut changed: impl FnMut(usize)) {
        let (denominator, size) = (self.get(row, 0), self.get(row, column));
        self.set(row, 0, Int::ZERO);
        self.set(row, column, -denominator);
        if size > 0 {
            self.negate(row);
        }
        let size = size.abs();
        let used: SmallVec<[usize; 32]> = (1..self.width).filter(|&c| self.sign(row, c) != 0).collect();
        for other in (0..self.height).filter(|&other| other != row) {
            if self.sign(other, column) == 0 {
                continue;
            }
            let factor = self.get(other, column);
            self.set(other, column, Int::ZERO);
            if size == 1 && 3 * used.len() < self.width {
                used.iter().for_each(|&c| self.add(other, c, &(&factor * &self.get(row, c))));
            } else if size == 1 {
                self.combine(other, &size, row, &factor);
            } else {
                let common = size.gcd(&factor);
                self.combine(other, &size.div_floor(&common), row, &factor.div_floor(&common));
            }
            if self.get(other, 0) != 1 {
                self.reduce(other);
            }
            changed(other);
        }
        self.set(row, 0, size);
    }
}

/// Sets `cells` to `a * cells + b * other` up to the first overflow, and returns how many it has set.
#[inline]
fn combine_words(cells: &mut [i64], a: i64, other: &[i64], b: i64) -> usize {
    for (done, (cell, word)) in cells.iter_mut().zip(other).enumerate() {
        match cell.checked_mul(a).zip(word.checked_mul(b)).and_then(|(x, y)| x.checked_add(y)) {
            Some(sum) => *cell = sum,
            None => return done,
        }
    }
    other.len().min(cells.len())
}
