//! Writing isl's notation.

use std::fmt::{self, Display};

use itertools::Itertools;

use crate::space::Spaced;
use crate::{Aff, Constraint, Int, Polyhedron, Region, Term, Var};

/// Gives each variable its name.
type Names<'a> = &'a dyn Fn(Var) -> String;

impl Aff {
    /// The expression in isl's notation, positive terms first.
    pub fn show(&self, names: Names) -> String {
        let term = |term: &Term| match term {
            Term::Var(var) => names(*var),
            Term::Floor(floor) => {
                format!("floor(({})/{})", floor.numerator().show(names), floor.denominator())
            }
        };
        let terms = self
            .terms()
            .iter()
            .map(|(t, coefficient)| (coefficient, term(t)))
            .sorted_by_key(|(c, _)| **c < 0);
        let constant =
            (!self.constant().is_zero() || self.terms().is_empty()).then(|| (self.constant(), String::new()));
        let mut text = String::new();
        for (coefficient, name) in terms.chain(constant) {
            text += match (text.is_empty(), *coefficient < 0) {
                (true, true) => "-",
                (true, false) => "",
                (false, true) => " - ",
                (false, false) => " + ",
            };
            if !coefficient.is_unit() || name.is_empty() {
                text += &coefficient.abs().to_string();
                text += if name.starts_with("floor(") { "*" } else { "" };
            }
            text += &name;
        }
        text
    }
}

/// A constraint solved for its last term: `subject >= bound`, `subject <= bound` or `subject = bound`.
struct Solved {
    subject: Aff,
    bound: Aff,
    relation: &'static str,
}

impl Solved {
    fn new(constraint: &Constraint) -> Option<Self> {
        let (term, coefficient) = constraint.aff().terms().last()?;
        let subject = Aff::from(term.clone()) * coefficient.abs();
        let lower = *coefficient > 0;
        let bound = if lower { &subject - constraint.aff() } else { &subject + constraint.aff() };
        let strict = bound.as_constant().is_none() && *bound.constant() == if lower { 1 } else { -1 };
        let (relation, bound) = match (constraint.is_equality(), lower, strict) {
            (true, ..) => ("=", bound),
            (_, true, true) => (">", bound - 1),
            (_, true, false) => (">=", bound),
            (_, false, true) => ("<", bound + 1),
            (_, false, false) => ("<=", bound),
        };
        Some(Self { subject, bound, relation })
    }
}

impl Polyhedron {
    /// The constraints in isl's notation, with a lower and an upper bound chained where they meet.
    pub fn show(&self, names: Names) -> String {
        let Some(mut solved) = self.constraints().iter().map(Solved::new).collect::<Option<Vec<_>>>() else {
            return "false".to_owned();
        };
        solved.sort_by_key(|one| (one.subject.clone(), one.relation.starts_with('<')));
        let (mut rest, mut clauses) = (&solved[..], Vec::new());
        while let [first, tail @ ..] = rest {
            let (subject, bound) = (first.subject.show(names), first.bound.show(names));
            rest = tail;
            clauses.push(match tail.first() {
                Some(next)
                    if next.subject == first.subject
                        && first.relation.starts_with('>')
                        && next.relation.starts_with('<') =>
                {
                    rest = &tail[1..];
                    format!(
                        "{bound} {} {subject} {} {}",
                        first.relation.replace('>', "<"),
                        next.relation,
                        next.bound.show(names)
                    )
                }
                _ => format!("{subject} {} {bound}", first.relation),
            });
        }
        if clauses.is_empty() { "true".to_owned() } else { clauses.join(" and ") }
    }
}

impl Region {
    /// The formula in isl's notation.
    pub fn show(&self, names: Names) -> String {
        match self.parts() {
            [] => "false".to_owned(),
            [only] => only.show(names),
            parts => parts.iter().map(|part| format!("({})", part.show(names))).join(" or "),
        }
    }
}

macro_rules! debug_with_numbered_variables {
    ($($type:ty),*) => {$(
        impl fmt::Debug for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.show(&|var| format!("v{}", var.0)))
            }
        }
    )*};
}
debug_with_numbered_variables!(Aff, Polyhedron, Region);

impl fmt::Debug for Constraint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&Polyhedron::from(self.clone()), f)
    }
}

impl Spaced {
    /// Entries are `i0`, `i1`, … and on a map's right `o0`, `o1`, …, with primes if a parameter has the name.
    fn names(&self) -> Vec<String> {
        let entries = self
            .tuples
            .iter()
            .zip(["i", "o"])
            .flat_map(|(tuple, letter)| (0..tuple.len).map(move |k| format!("{letter}{k}")));
        let unique = entries.map(|mut name| {
            while self.params.contains(&name) {
                name.push('\'');
            }
            name
        });
        self.params.iter().cloned().chain(unique).collect()
    }

    /// One part. An entry that equals an expression of earlier ones is written as that expression.
    fn piece(&self, part: &Polyhedron, names: Names) -> String {
        let mut part = part.clone();
        let mut entry = |index: usize| {
            let var = Var::new(index);
            let defines = |c: &&Constraint| {
                let rest = c.aff() - Aff::from(var) * c.aff().coefficient(var);
                c.is_equality() && c.aff().coefficient(var).is_unit() && !rest.mentions(|other| other >= var)
            };
            let Some(equality) = part.constraints().iter().find(defines) else { return names(var) };
            let value = Aff::from(var).combine(&Int::ONE, equality.aff(), &-equality.aff().coefficient(var));
            part = part.substitute(&|other| (other == var).then(|| value.clone()));
            value.show(names)
        };
        let tuples = self
            .tuples
            .iter()
            .enumerate()
            .map(|(k, tuple)| format!("{}[{}]", tuple.name, self.vars(k).map(&mut entry).join(", ")));
        let tuples = tuples.collect_vec().join(" -> ");
        if part.is_universe() && !tuples.is_empty() {
            tuples
        } else {
            format!("{tuples} : {}", part.show(names)).trim_start().to_owned()
        }
    }
}

impl Display for Spaced {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.params.is_empty() {
            write!(f, "[{}] -> ", self.params.join(", "))?;
        }
        let names = self.names();
        let names = |var: Var| names[var.index()].clone();
        match self.region.parts() {
            [] => write!(f, "{{ {} }}", self.piece(&Polyhedron::empty(), &names)),
            _ if self.tuples.is_empty() => write!(f, "{{ : {} }}", self.region.show(&names)),
            parts => write!(f, "{{ {} }}", parts.iter().map(|part| self.piece(part, &names)).format("; ")),
        }
    }
}
