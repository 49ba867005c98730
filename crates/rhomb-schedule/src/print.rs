//! Schedule trees as indented lists, and loops as C.

use itertools::Itertools;
use rhomb_sets::{Aff, Polyhedron, Var};

use crate::vars::{self, Role};
use crate::{Ast, Branch, Step, Tree};

/// The names of the parameters. Counters print as `c0`, `c1`, … and iterators as `i0`, `i1`, ….
#[derive(Clone, Copy)]
pub struct Names<'a>(pub &'a [String]);

impl Names<'_> {
    pub fn var(self, var: Var) -> String {
        match vars::role(var) {
            _ if var == vars::ALIGNMENT => "aligned".to_owned(),
            Role::Param(index) => self.0[index].clone(),
            Role::Counter(level) => format!("c{level}"),
            Role::Iterator(depth) => format!("i{depth}"),
            Role::Sink(depth) => format!("o{depth}"),
            Role::Between(depth) => format!("w{depth}"),
        }
    }

    pub fn aff(self, aff: &Aff) -> String {
        aff.show(&|var| self.var(var))
    }

    pub fn condition(self, condition: &Polyhedron) -> String {
        condition.show(&|var| self.var(var))
    }

    /// `outer(inner(...), inner(...))`, without the calls that would have one argument.
    fn bound(self, lists: &[Vec<Aff>], outer: &str, inner: &str) -> String {
        let call = |name: &str, args: Vec<String>| {
            if args.len() == 1 { args.concat() } else { format!("{name}({})", args.join(", ")) }
        };
        call(
            outer,
            lists.iter().map(|list| call(inner, list.iter().map(|aff| self.aff(aff)).collect())).collect(),
        )
    }
}

fn line(out: &mut String, indent: usize, text: &str) {
    out.extend(["  ".repeat(indent).as_str(), text, "\n"]);
}

impl Tree {
    pub fn show(&self, names: Names) -> String {
        let mut out = String::new();
        self.write(names, 0, 0, &mut out);
        out
    }

    fn write(&self, names: Names, level: usize, indent: usize, out: &mut String) {
        let branch = |title: &str, branch: &Branch, out: &mut String| {
            let pieces = branch
                .pieces
                .iter()
                .map(|(id, domain)| format!("{id} : {}", names.condition(domain)))
                .join("; ");
            line(out, indent, &format!("- {title} {{ {pieces} }}"));
            branch.tree.write(names, level, indent + 1, out);
        };
        match self {
            Self::Leaf => {}
            Self::Loop(lp, inner) => {
                let kind = match lp.step {
                    Step::Unit => format!("loop c{level}"),
                    Step::Strip(size) => format!("strip c{level} by {size}"),
                    Step::Lanes { size, .. } => format!("lanes c{} from c{level} by {size}", level + 1),
                };
                let row = lp.row.iter().map(|(id, aff)| format!("{id} -> {}", names.aff(aff))).join("; ");
                line(
                    out,
                    indent,
                    &format!("{kind}{} {{ {row} }}", if lp.threaded { " on threads" } else { "" }),
                );
                inner.write(names, level + lp.step.levels(), indent, out);
            }
            Self::Sequence(branches) => branches.iter().for_each(|one| branch("filter", one, out)),
            Self::Extension(extension) => {
                extension.before.iter().for_each(|one| branch("add", one, out));
                line(
                    out,
                    indent,
                    &format!(
                        "- run{}",
                        extension.stand_ins.iter().map(|(from, to)| format!(" {from} as {to}")).join(",")
                    ),
                );
                extension.body.write(names, level, indent + 1, out);
                extension.after.iter().for_each(|one| branch("add", one, out));
            }
        }
    }
}

impl Ast {
    /// The loops in the style of C, with conditions in isl's notation.
    pub fn show(&self, names: Names) -> String {
        let mut out = String::new();
        self.write(names, 0, &mut out);
        out
    }

    fn write(&self, names: Names, indent: usize, out: &mut String) {
        let (head, body) = match self {
            Self::Block(items) => return items.iter().for_each(|item| item.write(names, indent, out)),
            Self::Call(call) => {
                let mask = if call.mask.is_universe() {
                    String::new()
                } else {
                    format!(" where {}", names.condition(&call.mask))
                };
                let iterators = call.iterators.iter().map(|aff| names.aff(aff)).join(", ");
                return line(out, indent, &format!("{}({iterators}){mask};", call.stmt));
            }
            Self::If(condition, body) => (format!("if ({})", names.condition(condition)), &**body),
            Self::For(lp) => {
                let (counter, size) = (names.var(lp.counter()), lp.step.size());
                let (lower, upper) =
                    (names.bound(&lp.lower, "min", "max"), names.bound(&lp.upper, "max", "min"));
                let threads = if lp.threaded { "parallel " } else { "" };
                let lanes = lp.lanes().map(|lane| {
                    format!(" lanes {} = {counter}..{counter} + {}", names.var(lane.value), size - 1)
                });
                (
                    format!(
                        "{threads}for ({counter} = {lower}; {counter} <= {upper}; {counter} += {size}){}",
                        lanes.unwrap_or_default()
                    ),
                    &lp.body,
                )
            }
        };
        let braces = matches!(body, Self::Block(_));
        line(out, indent, &format!("{head}{}", if braces { " {" } else { "" }));
        body.write(names, indent + 1, out);
        if braces {
            line(out, indent, "}");
        }
    }
}
