//! C programs full of loop nests: imperfect, triangular and reversed ones, with guards, scalars, reductions
//! and mixed counter types. Each kernel runs at sizes around the tile sizes, and on overlapping arguments.
//! Arrays lie between guard pages, and the vector ends or starts right at one.

use fastrand::Rng;

pub const KERNELS: usize = 6;
const COUNTERS: [&str; 4] = ["i", "j", "k", "l"];
pub const ARRAYS: [&str; 3] = ["A", "B", "C"];

pub fn program(seed: u64) -> String {
    let mut rng = Rng::with_seed(seed);
    let (mut text, mut calls) = (include_str!("frame.h").to_owned(), String::new());
    for index in 0..KERNELS {
        let ty = *rng
            .choice(&["double", "double", "float", "float", "unsigned", "uint8_t", "uint16_t", "uint64_t"])
            .unwrap();
        let style = rng.usize(..3);
        let mut kernel = Kernel {
            rng: rng.fork(),
            is_float: !ty.starts_with('u'),
            is_flat: style == 0,
            depth: 0,
            scalars: 1,
            statements: 0,
            below_n: Vec::new(),
        };
        let params = ARRAYS.map(|name| {
            [format!("T *{name}"), format!("T {name}[][ld]"), format!("T {name}[][LD]")][style].clone()
        });
        let mut body = match rng.u8(..12) {
            0..=2 => kernel.product(),
            3..=5 => kernel.sweeps(),
            6 => kernel.convolution(),
            _ => kernel.for_loop(rng.usize(2..=3)),
        };
        if rng.u8(..8) == 0 {
            body.insert_str(0, "__builtin_assume(n < 60 && m >= 0);\n");
        }
        text += &format!(
            "#define T {ty}\n__attribute__((noinline)) T kernel{index}(int n, int m, int p, int ld, int step, {}, T *x, T *edge) {{\nT s0 = 1;\n{body}return s0;\n}}\n#undef T\n",
            params.join(", ")
        );
        calls += &format!("  RUN(kernel{index}, {ty});\n");
    }
    format!("{text}int main(void) {{\n  map_rooms();\n{calls}}}\n")
}

pub struct Kernel {
    pub rng: Rng,
    pub is_float: bool,
    pub is_flat: bool,
    /// How many counters and scalars are in scope.
    pub depth: usize,
    scalars: usize,
    statements: usize,
    /// The counters in scope that run from 0 to below `n`.
    pub below_n: Vec<&'static str>,
}

impl Kernel {
    pub fn pick<'a>(&mut self, options: &[&'a str]) -> &'a str {
        options[self.rng.usize(..options.len())]
    }

    fn counter(&mut self) -> &'static str {
        self.pick(&COUNTERS[..self.depth])
    }

    /// The head of a loop over the next counter.
    pub fn head(&mut self) -> String {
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
        self.below_n.extend((low == "0" && high == "n").then_some(own));
        match self.rng.u8(..12) {
            0 => format!("for (int {own} = {high} - 1; {own} >= {low}; {own}--)"),
            1 => format!("for (int {own} = {low}; {own} < {high}; {own} += 2)"),
            2 => format!("for (long {own} = {low}; {own} < {high}; {own}++)"),
            4 => format!("for (short {own} = {low}; {own} < {high}; {own}++)"),
            5 if low == "0" => format!("for (int {own} = 0; (size_t){own} < (size_t)({high}); {own}++)"),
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

    pub fn element(&mut self, array: &str, row: &str, column: &str) -> String {
        let (row, column) = (self.subscript(row), self.subscript(column));
        self.at(array, &row, &column)
    }

    pub fn at(&self, array: &str, row: &str, column: &str) -> String {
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
            0 if self.rng.bool()
                && let Some(&own) = self.rng.choice(&self.below_n) =>
            {
                format!("edge[{own}]")
            }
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

    pub fn condition(&mut self) -> String {
        let (a, b) = (self.counter(), self.counter());
        match self.rng.u8(..6) {
            0 => format!("{a} {} {b}", self.pick(&["==", "!=", "<"])),
            1 => format!("({a} + {b}) % 2 == 0"),
            2 => format!("{a} > 2 && {b} + 1 < m"),
            _ => format!("{} > {}", self.place(), self.place()),
        }
    }

    pub fn assignment(&mut self) -> String {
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
            7 => {
                // It only resembles a reduction if the partial result is used.
                let (value, target) = (self.expression(0), self.place());
                let fold = if self.rng.bool() {
                    format!("s0 += {value};")
                } else {
                    format!("s0 = MIN(s0, {value});")
                };
                if self.rng.u8(..3) == 0 {
                    format!("{{ {fold} {target} = s0; }}\n")
                } else {
                    format!("{{ {plain} {fold} }}\n")
                }
            }
            8 => {
                let (value, target) = (self.place(), self.place());
                format!(
                    "if ({}) {{ T w = {value}; {target} = w / (2 + w * 1u * w % 7u); }}\n",
                    self.condition()
                )
                .replace(" * 1u * w % 7u", if self.is_float { " * w" } else { " % 7u" })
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
        self.below_n.retain(|own| *own != COUNTERS[self.depth]);
        text + "}\n"
    }
}
