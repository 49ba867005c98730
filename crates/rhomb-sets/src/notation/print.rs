//! Writing isl's notation.

use std::fmt::{self, Display};

use itertools::Itertools;

use crate::*;

/// Gives each variable its name.
type Names<'a> = &'a dyn Fn(Var) -> String;

/// What stands before a term of a sum.
fn sign(is_first: bool, is_negative: bool) -> &'static str {
    [[" + ", " - "], ["", "-"]][usize::from(is_first)][usize::from(is_negative)]
}

impl Term {
    fn show(&self, names: Names) -> String {
        match self {
            Self::Var(var) => names(*var),
            Self::Floor(floor) => {
                format!("floor(({})/{})", floor.numerator().show(names), floor.denominator())
            }
        }
    }
}

impl Aff {
    /// The expression in isl's notation, positive terms first.
    pub fn show(&self, names: Names) -> String {
        self.show_with(&|term, is_factor| {
            if is_factor && term.as_var().is_none() {
                format!("*{}", term.show(names))
            } else {
                term.show(names)
            }
        })
    }

    /// The expression as a sum, positive terms first. `show` gives a term's text, and is told whether a coefficient
    /// stands directly before it.
    pub fn show_with(&self, show: &dyn Fn(&Term, bool) -> String) -> String {
        let side = |sign| self.terms().iter().filter(move |(_, coefficient)| coefficient.signum() == sign);
        let mut text = String::new();
        for (term, coefficient) in side(1).chain(side(-1)) {
            text += sign(text.is_empty(), *coefficient < 0);
            if !coefficient.is_unit() {
                text += &coefficient.abs().to_string();
            }
            text += &show(term, !coefficient.is_unit());
        }
        if !self.constant().is_zero() || text.is_empty() {
            text += sign(text.is_empty(), *self.constant() < 0);
            text += &self.constant().abs().to_string();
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
        let plain = self.constraints().iter().filter(|constraint| constraint.as_congruence().is_none());
        let Some(mut solved) = plain.map(Solved::new).collect::<Option<Vec<_>>>() else {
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
        let congruences = self.constraints().iter().filter_map(Constraint::as_congruence);
        clauses.extend(congruences.map(|(aff, modulus)| format!("({}) mod {modulus} = 0", aff.show(names))));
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
debug_with_numbered_variables!(Aff, Polyhedron, Region, Polynomial);

impl fmt::Debug for Constraint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&Polyhedron::from(self.clone()), f)
    }
}

impl Polynomial {
    /// The polynomial in isl's notation, highest degree first.
    pub fn show(&self, names: Names) -> String {
        if let Some(sign) = self.infinite_sign() {
            return ["-infty", "NaN", "infty"][(sign + 1) as usize].to_owned();
        }
        let mut text = String::new();
        for (factors, coefficient) in
            self.terms().sorted_by_key(|(factors, _)| std::cmp::Reverse(factors.len()))
        {
            let is_negative = coefficient < Rational::ZERO;
            let size = if is_negative { -&coefficient } else { coefficient };
            let powers = factors.iter().dedup_with_count().map(|(power, term)| match power {
                1 => term.show(names),
                _ => format!("{}^{power}", term.show(names)),
            });
            text += sign(text.is_empty(), is_negative);
            text += &(size != Rational::ONE || factors.is_empty())
                .then(|| size.to_string())
                .into_iter()
                .chain(powers)
                .join(" * ");
        }
        if text.is_empty() { "0".to_owned() } else { text }
    }
}

impl Space {
    /// Entries are `i0`, `i1`, … and on a map's right `o0`, `o1`, …, with primes if a parameter has the name.
    fn names(&self) -> Vec<String> {
        let entries = self
            .tuples()
            .iter()
            .zip(["i", "o"])
            .flat_map(|(tuple, letter)| (0..tuple.len).map(move |k| format!("{letter}{k}")));
        let unique = entries.map(|mut name| {
            while self.params().contains(&name) {
                name.push('\'');
            }
            name
        });
        self.params().iter().cloned().chain(unique).collect()
    }

    /// The tuples, with the text that `entry` gives for each variable.
    fn show(&self, mut entry: impl FnMut(Var) -> String) -> String {
        let mut vars = self.dims(0..self.n_dims()).into_iter();
        self.tuples()
            .iter()
            .map(|tuple| tuple.show(&mut || vars.next().map(&mut entry).unwrap_or_default()))
            .join(" -> ")
    }

    /// One part. An entry that equals an expression of earlier ones is written as that expression.
    fn piece(&self, part: &Polyhedron, names: Names) -> String {
        let mut part = part.clone();
        let tuples = self.show(|var| {
            let mut candidates =
                part.constraints().iter().filter(|c| c.is_equality() && c.aff().last_var() == Some(var));
            let Some(value) = candidates.find_map(|constraint| constraint.solved_for(var)) else {
                return names(var);
            };
            part = part.assign(var, &value);
            value.show(names)
        });
        if part.is_universe() { tuples } else { format!("{tuples} : {}", part.show(names)) }
    }
}

/// Something that is written as pieces between braces.
pub trait Braced {
    fn pieces(&self) -> Vec<String>;
}

impl<const M: bool> Braced for Relation<M> {
    fn pieces(&self) -> Vec<String> {
        let names = self.space.names();
        let names = |var: Var| names[var.index()].clone();
        match self.region.parts() {
            _ if self.space.tuples().is_empty() && self.region.is_universe() => vec![":".to_owned()],
            _ if self.space.tuples().is_empty() => vec![format!(": {}", self.region.show(&names))],
            [] => vec![self.space.piece(&Polyhedron::empty(), &names)],
            parts => parts.iter().map(|part| self.space.piece(part, &names)).collect(),
        }
    }
}

impl<V: Value> Braced for Piecewise<V> {
    fn pieces(&self) -> Vec<String> {
        let names = self.space().names();
        let names = |var: Var| names[var.index()].clone();
        let arrow = if self.space().tuples().is_empty() { "" } else { " -> " };
        let piece = |(region, value): &(Region, V)| {
            let condition =
                if region.is_universe() { String::new() } else { format!(" : {}", region.show(&names)) };
            format!(
                "{}{arrow}{}{condition}",
                self.space().show(names),
                value.show(self.range_tuple(), &names)
            )
        };
        let zero = V::zero(self.range_tuple());
        let nothing = [(if zero.is_default() { Region::universe() } else { Region::empty() }, zero)];
        (if Self::pieces(self).is_empty() { &nothing } else { Self::pieces(self) })
            .iter()
            .map(piece)
            .collect()
    }
}

impl<T: Member + Braced> Braced for Union<T> {
    fn pieces(&self) -> Vec<String> {
        self.members().iter().flat_map(Braced::pieces).collect()
    }
}

fn header(params: &Params) -> String {
    if params.is_empty() { String::new() } else { format!("[{}] -> ", params.iter().format(", ")) }
}

fn braces(value: &impl Braced) -> String {
    format!("{{ {} }}", value.pieces().join("; "))
}

macro_rules! display_between_braces {
    ($([$($generics:tt)*] $type:ty),*) => {$(
        impl<$($generics)*> Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}{}", header(Spaced::params(self)), braces(self))
            }
        }
    )*};
}
display_between_braces!([const M: bool] Relation<M>, [V: Value] Piecewise<V>, [T: Member + Braced] Union<T>);

impl Display for MultiUnionPwAff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut entries = self.entries().iter().map(braces);
        write!(
            f,
            "{}{}",
            header(self.params()),
            self.tuple().show(&mut || entries.next().unwrap_or_default())
        )
    }
}

impl Display for MultiPwAff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let space = self
            .entries()
            .first()
            .map_or_else(|| Space::new(self.params().clone(), []), |first| first.space().clone());
        let names = space.names();
        let names = |var: Var| names[var.index()].clone();
        let case = |(region, value): &(Region, Ratio)| {
            format!("({})/{} : {}", value.numerator().show(&names), value.denominator(), region.show(&names))
        };
        let cases = |entry: &PwAff| {
            entry.pieces().iter().map(case).pad_using(1, |_| "0 : false".to_owned()).join("; ")
        };
        let mut entries = self.entries().iter().map(|entry| format!("({})", cases(entry)));
        let arrow = if space.tuples().is_empty() { "" } else { " -> " };
        let values = self.tuple().show(&mut || entries.next().unwrap_or_default());
        write!(f, "{}{{ {}{arrow}{values} }}", header(self.params()), space.show(names))
    }
}

impl Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Set(set) => set.fmt(f),
            Self::Map(map) => map.fmt(f),
            Self::Polynomial(zero) if zero.members().is_empty() => {
                write!(f, "{}{{ 0 }}", header(zero.params()))
            }
            Self::Polynomial(polynomial) => polynomial.fmt(f),
            Self::Fold(fold) => fold.fmt(f),
        }
    }
}
