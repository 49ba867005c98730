//! Loops that scan a schedule (Grosser, Verdoolaege and Cohen, "Polyhedral AST generation is more than scanning
//! polyhedra", 2015).
//!
//! Each strand is first brought into the form of a loop nest (`nest`). The generator then goes down all paths at
//! once (`generate`). At each time dimension it divides the strands among loops (`divide`), and gives each loop its
//! bounds and stride (`bounds`). Conditions travel back up, to be shared or dropped on the way (`guard`).

mod bounds;
mod divide;
mod generate;
mod guard;
mod nest;
mod options;
mod print;

use std::sync::Arc;

use rhomb_sets::{Aff, Budget, Int, Params, Region, Set, UnionMap};

use self::options::Options;
use crate::schedules::timeline::Timeline;
use crate::{Schedule, ScheduleError};

type Result<T> = std::result::Result<T, ScheduleError>;

/// Generated loops. `Display` prints C, which needs `min`, `max` and `floord` to be defined.
///
/// The variables of all expressions are [`vars::param`](crate::vars::param) for the parameters and
/// [`vars::counter`](crate::vars::counter) for the loops.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Code {
    pub params: Params,
    pub body: Vec<Command>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Command {
    For {
        range: Range,
        body: Vec<Command>,
    },
    /// The condition is that all of the regions hold.
    If {
        condition: Vec<Region>,
        then: Vec<Command>,
        otherwise: Vec<Command>,
    },
    Mark {
        name: String,
        body: Vec<Command>,
    },
    /// One instance of a statement.
    Call {
        name: Arc<str>,
        arguments: Vec<Aff>,
    },
}

/// The values of a loop's counter.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Range {
    /// The number of band members above, which names the counter.
    pub depth: usize,
    /// The first value: the least of the greatest entries of these lists.
    pub lower: Vec<Vec<Aff>>,
    /// The limit, inclusive: the greatest of the least entries of these lists. With none the loop never ends.
    pub upper: Vec<Vec<Aff>>,
    pub stride: Int,
    /// Whether the band member is marked coincident.
    pub is_coincident: bool,
}

impl Schedule {
    /// Code that runs the instances in this order, for the parameter values in `context`.
    pub fn generate(&self, context: &Set, budget: &Budget) -> Result<Code> {
        generate::generate(
            &Timeline::of_tree(self, context.params(), budget)?,
            context,
            &Options::default(),
            budget,
        )
    }
}

impl Code {
    /// Code that runs each instance at each of its times under `schedule`, in their lexicographic order.
    ///
    /// `options` maps times to `atomic[k]`, `separate[k]` or `unroll[k]` for their dimension `k`, or to
    /// `separation_class[[k] -> [class]]`.
    ///
    /// ```
    /// use rhomb_schedule::Code;
    ///
    /// let (schedule, options) = ("{ S[i] -> [i] : 0 <= i < 2 }".parse()?, "{ [i] -> unroll[0] }".parse()?);
    /// let code = Code::of_map(&schedule, &"{ : }".parse()?, &options, &Default::default())?;
    /// assert_eq!(code.to_string(), "{\n  S(0);\n  S(1);\n}\n");
    /// # Ok::<(), rhomb_schedule::ScheduleError>(())
    /// ```
    pub fn of_map(schedule: &UnionMap, context: &Set, options: &UnionMap, budget: &Budget) -> Result<Self> {
        let timeline = Timeline::of_map(
            schedule,
            &Params::join_all([schedule.params(), context.params(), options.params()]),
            budget,
        )?;
        let n_times = timeline.strands.first().map_or(0, |strand| strand.path.len());
        generate::generate(
            &timeline,
            context,
            &Options::of_map(options, &timeline.params, n_times, budget)?,
            budget,
        )
    }
}

/// Reads the operands of [`Code::of_map`], one after another, as `isl_codegen` does.
pub fn read_map_problem(text: &str) -> std::result::Result<(UnionMap, Set, UnionMap), rhomb_sets::Error> {
    let mut reader = rhomb_sets::MatrixReader::new(text);
    let problem = (reader.notation()?, reader.notation()?, reader.notation()?);
    if reader.peek().is_some() { Err(reader.error("expected the end of the text")) } else { Ok(problem) }
}
