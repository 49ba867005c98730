//! Generated loops as C, in isl's style.

use std::fmt::{self, Display, Formatter};

use itertools::Itertools;
use rhomb_sets::{Aff, Constraint, Int, Polyhedron, Region, Term, Var};

use super::{Code, Command, Range};
use crate::vars::{self, Role};

struct Printer<'a> {
    code: &'a Code,
    /// What the names of counters start with, so that they differ from all parameters.
    prefix: String,
    /// The congruences that the loops and tests around ensure.
    divisible: Vec<Constraint>,
    text: String,
}

impl Display for Code {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let is_taken = |prefix: &str| {
            self.params
                .iter()
                .any(|name| name.strip_prefix(prefix).is_some_and(|rest| rest.parse::<usize>().is_ok()))
        };
        let prefix = (1..).map(|len| "c".repeat(len)).find(|prefix| !is_taken(prefix)).unwrap_or_default();
        let mut printer = Printer { code: self, prefix, divisible: Vec::new(), text: String::new() };
        match &self.body[..] {
            [only] if !matches!(only, Command::Mark { .. }) => printer.command(only, 0),
            all => {
                printer.text += "{\n";
                all.iter().for_each(|command| printer.command(command, 1));
                printer.text += "}\n";
            }
        }
        f.write_str(&printer.text)
    }
}

impl Printer<'_> {
    fn name(&self, var: Var) -> String {
        match vars::role(var) {
            Role::Counter(depth) => format!("{}{depth}", self.prefix),
            _ => self.code.params[var.index()].replace('\'', "_"),
        }
    }

    /// A term, in parentheses if it is a quotient and is to be a factor.
    fn term(&self, term: &Term, is_factor: bool) -> String {
        let floor = match term {
            Term::Var(var) => return self.name(*var),
            Term::Floor(floor) => floor,
        };
        let (numerator, denominator) = (floor.numerator(), floor.denominator());
        if self.divisible.is_empty()
            || !self.divisible.contains(&Constraint::divisible(numerator, denominator))
        {
            return format!("floord({}, {denominator})", self.aff(numerator));
        }
        let quotient = format!("{} / {denominator}", self.operand(numerator));
        if is_factor { format!("({quotient})") } else { quotient }
    }

    fn aff(&self, aff: &Aff) -> String {
        aff.show_with(&|term, is_factor| {
            format!("{}{}", if is_factor { " * " } else { "" }, self.term(term, is_factor))
        })
    }

    fn operand(&self, aff: &Aff) -> String {
        if aff.as_var().is_some() { self.aff(aff) } else { format!("({})", self.aff(aff)) }
    }

    fn constraint(&self, constraint: &Constraint) -> String {
        if let Some((aff, modulus)) = constraint.as_congruence() {
            return format!("{} % {modulus} == 0", self.operand(aff));
        }
        let part = |sign: i64| {
            Aff::new(
                constraint
                    .aff()
                    .terms()
                    .iter()
                    .filter(|(_, c)| c.signum() == sign)
                    .map(|(t, c)| (t.clone(), c.abs())),
                0,
            )
        };
        let (positive, negative, constant) = (part(1), part(-1), constraint.aff().constant());
        let (left, relation, right) = match (constraint.is_equality(), positive == Aff::ZERO) {
            (false, true) => (negative, "<=", constant.into()),
            (is_equality, _) if *constant > 0 && negative != Aff::ZERO => {
                (positive + constant, if is_equality { "==" } else { ">=" }, negative)
            }
            (is_equality, _) => (positive, if is_equality { "==" } else { ">=" }, negative - constant),
        };
        format!("{} {relation} {}", self.aff(&left), self.aff(&right))
    }

    fn condition(&self, all: &[Region]) -> String {
        let parenthesised =
            |text: String, is_needed: bool| if is_needed { format!("({text})") } else { text };
        let conjunction = |part: &Polyhedron, is_choice: bool| {
            parenthesised(
                part.constraints().iter().map(|c| self.constraint(c)).join(" && "),
                is_choice && part.constraints().len() > 1,
            )
        };
        let choice = |region: &Region| {
            let is_choice = region.parts().len() > 1;
            parenthesised(
                region.parts().iter().map(|part| conjunction(part, is_choice)).join(" || "),
                is_choice && all.len() > 1,
            )
        };
        all.iter().map(choice).join(" && ")
    }

    /// `outer(inner(...), inner(...))`, with two operands to each call.
    fn extremum(&self, lists: &[Vec<Aff>], [outer, inner]: [&str; 2], offset: i64) -> String {
        let list = |list: &Vec<Aff>| {
            list.iter().map(|aff| self.aff(&(aff + offset))).reduce(|a, b| format!("{inner}({a}, {b})"))
        };
        lists.iter().filter_map(list).reduce(|a, b| format!("{outer}({a}, {b})")).unwrap_or_default()
    }

    fn header(&self, range: &Range) -> String {
        let counter = self.name(vars::counter(range.depth));
        let is_strict =
            range.upper.iter().flatten().all(|limit| limit.as_constant().is_none() && *limit.constant() < 0);
        let limit = self.extremum(&range.upper, ["max", "min"], i64::from(is_strict));
        let test = if range.upper.is_empty() {
            "1".to_owned()
        } else {
            format!("{counter} {} {limit}", if is_strict { "<" } else { "<=" })
        };
        format!(
            "for (int {counter} = {}; {test}; {counter} += {})",
            self.extremum(&range.lower, ["min", "max"], 0),
            range.stride
        )
    }

    fn line(&mut self, level: usize, text: &str) {
        self.text.extend(std::iter::repeat_n("  ", if self.text.ends_with("else ") { 0 } else { level }));
        self.text += text;
    }

    /// The rest of a header's line, and its body.
    fn body(&mut self, commands: &[Command], level: usize, needs_braces: bool) {
        let is_plain = matches!(commands, [Command::For { .. } | Command::Call { .. }])
            || matches!(commands, [Command::If { otherwise, .. }] if otherwise.is_empty());
        let needs_braces = needs_braces || !is_plain;
        self.text += if needs_braces { " {\n" } else { "\n" };
        commands.iter().for_each(|command| self.command(command, level + 1));
        if needs_braces {
            self.line(level, "}\n");
        }
    }

    fn command(&mut self, command: &Command, level: usize) {
        let n_known = self.divisible.len();
        match command {
            Command::Call { name, arguments } => {
                self.line(
                    level,
                    &format!(
                        "{name}({});\n",
                        arguments.iter().map(|argument| self.aff(argument)).format(", ")
                    ),
                );
            }
            Command::Mark { name, body } => {
                self.line(level, &format!("// {}\n", name.escape_debug().to_string().trim_end_matches('\\')));
                body.iter().for_each(|command| self.command(command, level));
            }
            Command::For { range, body } => {
                self.line(level, &self.header(range));
                let offset = Aff::from(vars::counter(range.depth)) - &range.lower[0][0];
                self.divisible.extend(
                    (range.stride != Int::ONE).then(|| Constraint::divisible(&offset, &range.stride)),
                );
                self.body(body, level, false);
            }
            Command::If { condition, then, otherwise } => {
                self.line(level, &format!("if ({})", self.condition(condition)));
                let tested = condition
                    .iter()
                    .filter(|region| region.parts().len() == 1)
                    .flat_map(|region| region.parts()[0].constraints());
                self.divisible.extend(tested.filter(|c| c.as_congruence().is_some()).cloned());
                self.body(then, level, !otherwise.is_empty());
                self.divisible.truncate(n_known);
                if !otherwise.is_empty() {
                    self.text.pop();
                    self.text += " else";
                    match &otherwise[..] {
                        [next @ Command::If { .. }] => {
                            self.text += " ";
                            self.command(next, level);
                        }
                        _ => self.body(otherwise, level, true),
                    }
                }
            }
        }
        self.divisible.truncate(n_known);
    }
}
