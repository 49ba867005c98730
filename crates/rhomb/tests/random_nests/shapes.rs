//! Nests of the kinds that the optimiser has strategies for, with random departures from them.

use itertools::Itertools;

use crate::generate::{ARRAYS, Kernel};

impl Kernel {
    /// An element near `[i][j]`, or near `[j][i]`.
    fn neighbour(&mut self, array: &str, is_transposed: bool) -> String {
        let [mut row, mut column] =
            ["i", "j"].map(|own| format!("{own} + {}", self.pick(&["0", "0", "0", "-1", "-1", "1", "-2"])));
        if is_transposed {
            std::mem::swap(&mut row, &mut column);
        }
        self.at(array, &row, &column)
    }

    /// Passes over grids: stencils, recurrences along rows and diagonals, transpositions and pipelines, perhaps in
    /// a loop over time.
    pub fn sweeps(&mut self) -> String {
        let mut text = String::new();
        for _ in 0..self.rng.usize(1..=3) {
            let (target, limit) = (self.pick(&ARRAYS), self.pick(&["m", "m + 51", "2 * m + 17", "n"]));
            let mut terms = Vec::new();
            for _ in 0..self.rng.usize(1..=4) {
                let (array, is_transposed) = (self.pick(&[target, "A", "B", "C"]), self.rng.u8(..8) == 0);
                terms.push(match self.rng.u8(..12) {
                    0 => "edge[i]".to_owned(),
                    1 => self.pick(&["x[j]", "carry", "(T)j"]).to_owned(),
                    _ => self.neighbour(array, is_transposed && array != target),
                });
            }
            let value =
                if self.is_float { format!("(T)0.3 * ({})", terms.join(" + ")) } else { terms.join(" + ") };
            let head = if self.rng.u8(..5) == 0 {
                format!("int j = {limit} - 1; j >= 0; j--")
            } else {
                format!("int j = 0; j < {limit}; j++")
            };
            let place = self.at(target, "i", "j");
            let update = match self.rng.u8(..9) {
                3 => format!(
                    "if (edge[i] > x[j]) {place} = {value}; else {place} = {};",
                    self.neighbour(target, false)
                ),
                0 => format!("if ({value} > {place}) {place} = {value};"),
                1 => format!("{place} = {value}; s0 = MAX(s0, {place});"),
                2 => format!("{place} = carry = {value};"),
                _ => format!("{place} = {value};"),
            };
            text +=
                &format!("for (int i = 0; i < n; i++) {{\nT carry = 1;\nfor ({head}) {{ {update} }}\n}}\n");
        }
        if self.rng.u8(..3) == 0 { format!("for (int t = 0; t < p; t++) {{\n{text}}}\n") } else { text }
    }

    /// A sum over a window, with a stride, and with padding, clamping or a table of offsets.
    pub fn convolution(&mut self) -> String {
        let (input, filter) = (
            self.at("A", "row", "l"),
            if self.rng.bool() { self.at("B", "j", "k * 8 + l") } else { self.at("B", "k * 8 + l", "j") },
        );
        let (row, test) = [
            ("i * step + k - 1", "row >= 0 && row < n"),
            ("MIN(MAX(i + k - 1, 0), n - 1)", "1"),
            ("i + offsets[k]", "1"),
            ("(i + k + n - 1) % n", "1"),
        ][self.rng.usize(..4)];
        let output = self.at("C", "i", "j");
        let (columns, column) = match self.rng.bool() {
            true => ("for (int j = 0; j < m; j++)", ""),
            false => ("for (int q = 0; q < m / 2; q++) for (int c = 0; c < 3; c++)", "int j = 3 * q + c;"),
        };
        format!(
            "static const int offsets[3] = {{2, -1, 0}};\nfor (int i = 0; i < n; i++) {columns} {{\n{column} T sum = edge[i];\n\
             for (int k = 0; k < 3; k++) {{\nint row = {row};\nif ({test}) for (int l = 0; l < {}; l++) sum += (T)(1u * {input} * {filter});\n}}\n\
             {output} = sum;\n}}\n",
            self.pick(&["1", "p", "5"])
        )
    }

    /// Something like a matrix product, which may read its own result.
    pub fn product(&mut self) -> String {
        let heads = (0..3).map(|_| self.head()).collect_vec();
        let mut roles = ["i", "j", "k"];
        let in_scalar = self.rng.bool();
        self.rng.shuffle(&mut roles[..if in_scalar { 2 } else { 3 }]);
        let [row, column, step] = roles;
        let [a, b] = [(row, "A"), (column, "B")].map(|(own, array)| {
            let array = self.pick(&[array, array, "C"]);
            if self.rng.bool() { self.element(array, own, step) } else { self.element(array, step, own) }
        });
        let term = match self.rng.u8(..4) {
            0 => format!("(T)(1u * ({a} - {b}) * ({a} - {b}))"),
            1 => format!("MIN({a}, {b})"),
            _ => format!("(T)(1u * x[{step}] * {a} * {b})"),
        };
        let guard = if self.rng.u8(..6) == 0 { format!("if ({}) ", self.condition()) } else { String::new() };
        self.depth = 2;
        self.below_n.retain(|own| *own != "k");
        let target =
            if self.is_flat { format!("C[{row} * ld + {column}]") } else { format!("C[{row}][{column}]") };
        if !in_scalar {
            return format!("{}\n{guard}{target} -= {term};\n", heads.join("\n"));
        }
        let (start, finish) = (self.pick(&["0", &target]).to_owned(), self.pick(&["=", "=", "+="]));
        let after = if self.rng.u8(..4) == 0 { self.assignment() } else { String::new() };
        format!(
            "{}\n{} {{\nT sum = {start};\n{}\n{guard}sum -= {term};\n{target} {finish} sum;\n{after}}}\n",
            heads[0], heads[1], heads[2]
        )
    }
}
