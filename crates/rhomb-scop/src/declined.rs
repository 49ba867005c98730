//! Why a nest has no model, in the terms of its source.

use rhomb_ir::InstId;
use rhomb_sets::OverBudget;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Declined {
    #[error("a loop's exit depends on data, or is not an affine function of counters and sizes")]
    NonAffineBound(InstId),
    #[error("a subscript depends on data, or is not an affine function of counters and sizes")]
    NonAffineAccess(InstId),
    #[error("a loop or an early exit stands under a condition that depends on data")]
    DataDependentControl(InstId),
    #[error("it calls `{1}`, whose effects are unknown")]
    Call(InstId, String),
    #[error("it has a volatile or atomic access, whose order must not change")]
    OrderedAccess(InstId),
    #[error("it computes with vectors, aggregates or unusual number formats")]
    UnsupportedValue(InstId),
    #[error("it has an operation that cannot be reordered, such as a variable-length array or an exception")]
    UnsupportedOperation(InstId),
    #[error("control can leave a loop for more than one place, or enter it in the middle")]
    IrregularControl,
    #[error("a size or pointer is loaded only under a condition that depends on data")]
    GuardedInvariant,
    #[error("an access whose address depends on data could overlap what the nest writes")]
    UnboundedIndirection,
    #[error("a loop pragma asks for the loop to stay as it is")]
    Pragma,
    #[error("a counter or subscript always wraps around, or a loop never ends")]
    NeverValid,
    #[error("it has too many {0}")]
    TooMany(&'static str),
    #[error("modelling it takes more than the work budget")]
    OverBudget,
}

impl Declined {
    /// What the user could change.
    pub fn advice(&self) -> Option<&'static str> {
        Some(match self {
            Self::NonAffineBound(_) => {
                "give the loop a bound that is known when it starts; the loops inside it are tried on their own"
            }
            Self::NonAffineAccess(_) => {
                "write the subscript as a sum of counters times sizes, or move this access to a loop of its own"
            }
            Self::DataDependentControl(_) => {
                "test the condition before the nest, or inside the innermost loop"
            }
            Self::Call(..) => {
                "move the call out of the nest, or define the function in this file as `static`"
            }
            Self::OrderedAccess(_) => "copy the value to an ordinary variable before the nest",
            Self::UnsupportedValue(_) => "use `float`, `double` and integers of up to 64 bits, one at a time",
            Self::UnsupportedOperation(_) => {
                "declare variable-length arrays, and catch exceptions, outside the nest"
            }
            Self::IrregularControl => {
                "record the event in a variable, in place of a `return` or `goto` out of the loop"
            }
            Self::GuardedInvariant => "load it into a local variable before the nest",
            Self::UnboundedIndirection => "declare the arrays `restrict`",
            Self::TooMany(_) | Self::OverBudget => "split the nest into smaller ones",
            Self::Pragma | Self::NeverValid => return None,
        })
    }

    /// The instruction that is to blame, if one is.
    pub fn culprit(&self) -> Option<InstId> {
        match *self {
            Self::NonAffineBound(id)
            | Self::NonAffineAccess(id)
            | Self::DataDependentControl(id)
            | Self::Call(id, _)
            | Self::OrderedAccess(id)
            | Self::UnsupportedValue(id)
            | Self::UnsupportedOperation(id) => Some(id),
            _ => None,
        }
    }
}

impl From<OverBudget> for Declined {
    fn from(_: OverBudget) -> Self {
        Self::OverBudget
    }
}
