//! The input of the scheduler.

use std::fmt;
use std::str::FromStr;

use rhomb_sets::{Error, Params, Region, Set, UnionMap, UnionSet};

use crate::yaml::{Yaml, optional, write_field};

/// Statement instances, and relations between pairs of them that a schedule must or should respect. `FromStr` and
/// `Display` use isl's YAML.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Constraints {
    pub domain: UnionSet,
    /// What is known about the parameters.
    pub context: Set,
    /// The first of each pair runs before the second.
    pub validity: UnionMap,
    /// Pairs that should run close together.
    pub proximity: UnionMap,
    /// Pairs that should have the same value in as many outer members as can be. Those are marked coincident.
    pub coincidence: UnionMap,
    /// With `conditional_validity`, as for live ranges and the dependences between them. Both may tag their
    /// instances, as in `[S[i] -> tag[]] -> [T[j] -> tag[]]`.
    pub condition: UnionMap,
    /// Pairs that may run backwards in a band, if all adjacent pairs of `condition` stay in one iteration of it.
    pub conditional_validity: UnionMap,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Algorithm {
    /// Permutable bands, with Feautrier's algorithm where there is none.
    #[default]
    Bands,
    /// Carry all dependences as early as can be.
    Feautrier,
}

/// The options have the names and the defaults of isl's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SchedulerOptions {
    pub algorithm: Algorithm,
    /// A limit on the size of the coefficients in bands.
    pub max_coefficient: Option<u64>,
    /// A limit on the shifts in bands.
    pub max_constant_term: Option<u64>,
    /// Look for a band for a whole weakly connected component first, instead of fusing step by step.
    pub whole_component: bool,
    /// Never fuse strongly connected components.
    pub serialize_sccs: bool,
    /// Fuse only where no band gets shallower.
    pub maximize_band_depth: bool,
    /// Fuse only where no band loses coincident members.
    pub maximize_coincidence: bool,
    /// Accept only bands whose first member is coincident.
    pub outer_coincidence: bool,
    /// Put independent components in a set, and not in a sequence.
    pub separate_components: bool,
    /// Keep coefficients too small to fold two loops into one.
    pub treat_coalescing: bool,
    /// Carry dependences of a statement on itself before others.
    pub carry_self_first: bool,
    /// Turn a carrying row such as `2i` and `2i + 1` into `i` and a sequence.
    pub split_scaled: bool,
}

impl Default for SchedulerOptions {
    fn default() -> Self {
        Self {
            algorithm: Algorithm::Bands,
            max_coefficient: None,
            max_constant_term: None,
            whole_component: false,
            serialize_sccs: false,
            maximize_band_depth: false,
            maximize_coincidence: false,
            outer_coincidence: false,
            separate_components: true,
            treat_coalescing: true,
            carry_self_first: true,
            split_scaled: true,
        }
    }
}

const KEYS: [&str; 7] =
    ["domain", "context", "validity", "proximity", "coincidence", "condition", "conditional_validity"];

impl Constraints {
    /// No constraints on the instances of `domain`.
    pub fn new(domain: UnionSet) -> Self {
        let (context, none) = (Set::new(Params::default(), None, Region::universe()), UnionMap::default);
        Self {
            domain,
            context,
            validity: none(),
            proximity: none(),
            coincidence: none(),
            condition: none(),
            conditional_validity: none(),
        }
    }

    pub(crate) fn relations(&self) -> [&UnionMap; 5] {
        [&self.validity, &self.proximity, &self.coincidence, &self.condition, &self.conditional_validity]
    }

    pub(crate) fn params(&self) -> Params {
        Params::join_all(
            [self.domain.params(), self.context.params()]
                .into_iter()
                .chain(self.relations().map(UnionMap::params)),
        )
    }
}

impl FromStr for Constraints {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let yaml = Yaml::read(text)?;
        let [domain, context, validity, proximity, coincidence, condition, conditional_validity] =
            yaml.fields(KEYS)?;
        let plain = Self::new(domain.ok_or_else(|| yaml.error("there is no `domain`"))?.parse()?);
        Ok(Self {
            domain: plain.domain,
            context: context.map_or(Ok(plain.context), Yaml::parse)?,
            validity: optional(validity)?,
            proximity: optional(proximity)?,
            coincidence: optional(coincidence)?,
            condition: optional(condition)?,
            conditional_validity: optional(conditional_validity)?,
        })
    }
}

impl fmt::Display for Constraints {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_field(f, KEYS[0], &self.domain)?;
        write_field(f, KEYS[1], &self.context)?;
        let mut relations =
            KEYS[2..].iter().zip(self.relations()).filter(|(_, relation)| !relation.members().is_empty());
        relations.try_for_each(|(key, relation)| write_field(f, key, relation))
    }
}
