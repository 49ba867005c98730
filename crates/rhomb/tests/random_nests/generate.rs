//! C programs full of loop nests: imperfect, triangular and reversed ones, with guards, scalars, reductions
//! and mixed counter types. Each kernel runs at sizes around the tile sizes, and on overlapping arguments.

use fastrand::Rng;
use itertools::Itertools;

const KERNELS: usize = 6;
const COUNTERS: [&str; 4] = ["i", "j", "k", "l"];
const ARRAYS: [&str; 3] = ["A", "B", "C"];

/// Counters stay below 60 and subscripts within 4 of `0..120`, so that every access is inside its array.
const FRAME: &str = r#"
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
enum { LD = 131, CELLS = LD * LD, PAD = 5 * LD + 5 };
static const int sizes[][3] = {{0, 5, 3}, {1, 1, 1}, {9, 8, 7}, {24, 25, 3}, {17, 49, 33}, {50, 16, 23}, {5, 0, 9}, {33, 31, 18}};
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define RUN(kernel, T) do { \
    static T memory[4 * CELLS]; \
    uint64_t digest = 0, state = 1; \
    for (int round = 0; round < 10; round++) { \
      for (int c = 0; c < 4 * CELLS; c++) \
        memory[c] = (T)((state = state * 6364136223846793005u + 1) >> 56) / (T)((T)0.5 ? 193 : 1); \
      T *a = memory + PAD, *b = round == 8 ? a + 1 : a + CELLS, *c = round == 9 ? a : a + 2 * CELLS; \
      const int *size = sizes[round < 8 ? round : round - 6]; \
      T result = kernel(size[0], size[1], size[2], LD, (void *)a, (void *)b, (void *)c, a + 3 * CELLS); \
      memory[0] = result; \
      for (int c = 0; c < 4 * CELLS; c++) { \
        uint64_t bits = 0; \
        if (memory[c] == memory[c]) memcpy(&bits, &memory[c], sizeof(T)); \
        digest = (digest ^ bits ^ digest >> 29) * 0x100000001b3u; \
      } \
    } \
    printf(#kernel " %016llx\n", (unsigned long long)digest); \
  } while (0)
"#;

pub fn program(seed: u64) -> String {
    let mut rng = Rng::with_seed(seed);
    let (mut text, mut calls) = (FRAME.to_owned(), String::new());
    for index in 0..KERNELS {
        let ty = *rng.choice(&["double", "double", "float", "unsigned", "uint8_t", "uint64_t"]).unwrap();
        let style = rng.usize(..3);
        let mut kernel = Kernel {
            rng: rng.fork(),
            is_float: !ty.starts_with('u'),
            is_flat: style == 0,
            depth: 0,
            scalars: 1,
            statements: 0,
        };
        let params = ARRAYS.map(|name| {
            [format!("T *{name}"), format!("T {name}[][ld]"), format!("T {name}[][LD]")][style].clone()
        });
        let body = if rng.u8(..3) == 0 { kernel.product() } else { kernel.for_loop(rng.usize(2..=3)) };
        text += &format!(
            "#define T {ty}\n__attribute__((noinline)) T kernel{index}(int n, int m, int p, int ld, {}, T *x) {{\nT s0 = 1;\n{body}return s0;\n}}\n#undef T\n",
            params.join(", ")
        );
        calls += &format!("  RUN(kernel{index}, {ty});\n");
    }
    format!("{text}int main(void) {{\n{calls}}}\n")
}

struct Kernel {
    rng: Rng,
    is_float: bool,
    is_flat: bool,
    /// How many counters and scalars are in scope.
    depth: usize,
    scalars: usize,
    statements: usize,
}

impl Kernel {
    fn pick<'a>(&mut self, options: &[&'a str]) -> &'a str {
        options[self.rng.usize(..options.len())]
    }

    fn counter(&mut self) -> &'static str {
        self.pick(&COUNTERS[..self.depth])
    }

    /// The head of a loop over the next counter.
    fn head(&mut self) -> String {
        let (own, size) = (COUNTERS[self.depth], self.pick(&["n", "m", "p", "n"]));
        let outer = if self.depth > 0 { format!("(int){}", self.counter()) } else { "2".to_owned() };
        let (low, high) = match self.rng.u8(..12) {
            0 => (outer, size.to_owned()),
            1 => (format!("{outer} + 1"), size.to_owned()),
            2 => ("0".to_owned(), outer),
            3 => ("0".to_owned(), format!("{outer} + 1")),
            4 => (format!("MAX(0, {outer} - 3)"), format!("MIN({size}, {outer} + 4)")),
            5 => ("1".to_owned(), self.pick(&["3", "6", "11"]).to_owned()),
            _ => ("0".to_owned(), size.to_owned()),
        };
        self.depth += 1;
        match self.rng.u8(..12) {
            0 => format!("for (int {own} = {high} - 1; {own} >= {low}; {own}--)"),
            1 => format!("for (int {own} = {low}; {own} < {high}; {own} += 2)"),
            2 => format!("for (long {own} = {low}; {own} < {high}; {own}++)"),
            3 => format!("for (uint8_t {own} = {low}; {own} < {high}; {own}++)"),
            _ => format!("for (int {own} = {low}; {own} < {high}; {own}++)"),
        }
    }

    fn subscript(&mut self, counter: &str) -> String {
        match self.rng.u8(..24) {
            0 | 1 => format!("{counter} + 1"),
            2 | 3 => format!("{counter} - 1"),
            4 => format!("59 - {counter}"),
            5 => format!("{counter} + {}", self.counter()),
            6 => format!("2 * {counter}"),
            7 => self.pick(&["0", "p", "3"]).to_owned(),
            8 if self.rng.u8(..3) == 0 => format!("{counter} {}", self.pick(&["/ 2", "% 3"])),
            _ => counter.to_owned(),
        }
    }

    fn element(&mut self, array: &str, row: &str, column: &str) -> String {
        let (row, column) = (self.subscript(row), self.subscript(column));
        if self.is_flat {
            format!("{array}[({row}) * ld + ({column})]")
        } else {
            format!("{array}[{row}][{column}]")
        }
    }

    /// The start of a run of up to 60 elements.
    fn corner(&mut self) -> String {
        let (array, row, column) = (self.pick(&ARRAYS), self.counter(), self.pick(&["0", "1"]));
        if self.is_flat {
            format!("{array}[{row} * ld + {column}]")
        } else {
            format!("{array}[{row}][{column}]")
        }
    }

    fn place(&mut self) -> String {
        let (row, column) = if self.depth > 1 && self.rng.bool() {
            (COUNTERS[self.depth - 2], COUNTERS[self.depth - 1])
        } else {
            (self.counter(), self.counter())
        };
        match self.rng.u8(..10) {
            0 => format!("x[{}]", self.subscript(row)),
            1 | 2 => {
                format!("s{}", self.scalars - 1 - self.rng.usize(..self.scalars).min(self.rng.usize(..2)))
            }
            _ => {
                let array = self.pick(&ARRAYS);
                self.element(array, row, column)
            }
        }
    }

    fn expression(&mut self, size: usize) -> String {
        if size == 0 {
            return if self.rng.u8(..10) == 0 { format!("(T){}", self.counter()) } else { self.place() };
        }
        let (a, b) = (self.expression(size - 1), self.expression(size / 2));
        match (self.rng.u8(..12), self.is_float) {
            (0, _) => format!("({a} < {b} ? {a} : {})", self.place()),
            (1, true) => format!("(T)sqrt({a} - {b})"),
            (2, true) => format!("({a} / (2 + {b}))"),
            (1, false) => format!("({a} / (1 | {b}))"),
            (3..=6, true) => format!("(T)0.25 * {a} * {b}"),
            (3..=6, false) => format!("(T)(1u * {a} * {b})"),
            _ => format!("({a} {} {b})", self.pick(&["+", "-"])),
        }
    }

    fn condition(&mut self) -> String {
        let (a, b) = (self.counter(), self.counter());
        match self.rng.u8(..6) {
            0 => format!("{a} {} {b}", self.pick(&["==", "!=", "<"])),
            1 => format!("({a} + {b}) % 2 == 0"),
            2 => format!("{a} > 2 && {b} + 1 < m"),
            _ => format!("{} > {}", self.place(), self.place()),
        }
    }

    fn assignment(&mut self) -> String {
        self.statements += 1;
        let size = self.rng.usize(..3);
        let plain =
            format!("{} {} {};\n", self.place(), self.pick(&["=", "+=", "+=", "-="]), self.expression(size));
        match self.rng.u8(..16) {
            2 => {
                let (start, limit, target) = (self.place(), self.place(), self.place());
                format!(
                    "{{ T w = {start}; int r = 0; while (w < {limit} && r < 5) w += 1 + w, r++; {target} = w + r; }}\n"
                )
            }
            3 => format!(
                "{} += x[{} > {} ? 3 : {}];\n",
                self.place(),
                self.place(),
                self.place(),
                self.counter()
            ),
            6 if self.rng.bool() => format!(
                "x[{} > {} ? 3 : {}] += {};\n",
                self.place(),
                self.place(),
                self.counter(),
                self.place()
            ),
            4 if self.rng.bool() => {
                format!("memmove(&{}, &{}, p * sizeof(T));\n", self.corner(), self.corner())
            }
            5 => {
                let (target, value) = (self.place(), self.expression(0));
                format!("{target} = MAX({target}, {value});\n")
            }
            0 => format!("if ({}) {plain}", self.condition()),
            1 => format!("if ({}) {{ {plain} }} else {{ {} }}\n", self.condition(), self.assignment()),
            _ => plain,
        }
    }

    /// A loop with `levels - 1` more inside it.
    fn for_loop(&mut self, levels: usize) -> String {
        let (scalars, mut text) = (self.scalars, self.head() + " {\n");
        let extras = |this: &mut Self, text: &mut String| {
            if this.statements < 4 && this.rng.u8(..3) == 0 {
                *text += &this.assignment();
            }
        };
        if self.rng.u8(..3) == 0 {
            text += &format!("T s{scalars} = {};\n", self.expression(0));
            self.scalars += 1;
        }
        extras(self, &mut text);
        text += &if levels > 1 { self.for_loop(levels - 1) } else { self.assignment() };
        if levels > 1 && self.statements < 3 && self.rng.u8(..4) == 0 {
            text += &self.for_loop(levels - 1);
        }
        extras(self, &mut text);
        if self.scalars > scalars {
            text += &format!("{} = s{scalars};\n", self.place());
        }
        (self.depth, self.scalars) = (self.depth - 1, scalars);
        text + "}\n"
    }

    /// Something like a matrix product, which may read its own result.
    fn product(&mut self) -> String {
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
