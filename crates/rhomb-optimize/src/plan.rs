//! What the optimiser hands to code generation.

use std::fmt;

use cranelift_entity::PrimaryMap;
use rhomb_ir::Type;
use rhomb_schedule::{Ast, Tree};
use rhomb_scop::{ArrayId, Body, Extent, InvariantId, Stride};
use rhomb_target::Target;

/// Lanes that are more elements apart than this move one by one.
pub const MAX_INTERLEAVE: i64 = 4;

#[derive(Clone, Debug)]
pub struct Plan {
    /// The model's statements after normalisation, then those that fill and use buffers.
    pub statements: Vec<PlanStatement>,
    pub layouts: PrimaryMap<ArrayId, Layout>,
    pub tree: Tree,
    pub ast: Ast,
    pub target: Target,
    /// Where this fails, the original nest is as fast.
    pub size_test: Option<SizeTest>,
    /// Present if some loops are threaded. Where it fails, one thread is as fast.
    pub thread_test: Option<SizeTest>,
    pub techniques: Vec<Technique>,
    /// A plan for each of the model's inspections.
    pub inspections: Vec<Plan>,
}

#[derive(Clone, Debug)]
pub struct PlanStatement {
    /// The names of its iterators.
    pub iterators: Vec<String>,
    pub body: Body,
    /// How many lanes ahead to prefetch what it will need of the program's memory.
    pub prefetch: Option<i64>,
}

#[derive(Clone, Debug)]
pub enum Dimension {
    /// Subscripts run from zero to below this.
    Fixed(i64),
    /// Subscripts run from zero to below the lesser of a constant and an extent's length. Small problems then
    /// keep their rows close together: a masked access to a page that was never touched is very slow.
    AtMost(i64, Extent),
    Dynamic(Extent),
}

/// Where an array's elements are.
#[derive(Clone, Debug)]
pub enum Layout {
    /// No statement of the plan uses it.
    Unused,
    /// As the program has them. `rows` is the range of a first subscript that selects pointers to rows.
    Memory { base: InvariantId, strides: Vec<Stride>, rows: Option<Extent> },
    /// In row-major scratch memory. In a `padded` buffer every lane has an element, active or not, and
    /// what the inactive ones store does not matter. Each thread has its own copy of a `private` one.
    Buffer { ty: Type, dimensions: Vec<Dimension>, padded: bool, private: bool },
    /// One value for each lane, with no subscripts. A lane that the counters before `level` switch off is dead.
    Registers { ty: Type, level: usize },
}

/// The lengths of some ranges must each reach a minimum, and so must their product.
#[derive(Clone, Debug)]
pub struct SizeTest {
    pub lengths: Vec<(Extent, i64)>,
    pub volume: i64,
}

/// A reason why a plan beats the source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Technique {
    RegisterTile { rows: i64, columns: i64, width: i64, packed: bool },
    TimeTile { steps: i64 },
    Vectorized { width: i64 },
    Jammed { rows: i64 },
    Transposed { width: i64 },
    Wavefront { rows: i64, width: i64 },
    Fused { rows: i64 },
    Threads,
}

impl Technique {
    /// Whether it makes a nest reuse its data from the caches.
    pub fn tiles_for_caches(self) -> bool {
        matches!(self, Self::RegisterTile { .. } | Self::TimeTile { .. })
    }
}

impl fmt::Display for Technique {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::RegisterTile { rows, columns, width, packed } => {
                write!(
                    f,
                    "a {rows} x {columns} register tile in vectors of {width}{}",
                    if packed { ", with cache tiles and packed operands" } else { "" }
                )
            }
            Self::TimeTile { steps } => write!(f, "{steps} time steps in each pass over the data"),
            Self::Vectorized { width } => write!(f, "vectors of {width} across independent iterations"),
            Self::Jammed { rows } => write!(f, "{rows} independent recurrences interleaved"),
            Self::Threads => write!(f, "iterations shared among threads"),
            Self::Transposed { width } => {
                write!(f, "vectors of {width} across rows, through transposed tiles")
            }
            Self::Wavefront { rows, width: 1 } => write!(f, "a wavefront of {rows} rows"),
            Self::Wavefront { rows, width } => {
                write!(f, "a wavefront of {rows} rows in vectors of {width}, through skewed tiles")
            }
            Self::Fused { rows } => write!(f, "neighbouring nests fused in strips of {rows} rows"),
        }
    }
}
