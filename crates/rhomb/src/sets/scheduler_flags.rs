//! The scheduler's options, spelt as isl's programs spell them.

use anyhow::Result;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches, value_parser};
use rhomb_schedule::{Algorithm, SchedulerOptions};

type Field<T> = fn(&mut SchedulerOptions) -> &mut T;

/// Each switch, its negation, its field and its help.
macro_rules! switches {
    ($($name:literal $field:ident $help:literal),*) => {
        [$((concat!("schedule-", $name), concat!("no-schedule-", $name), |options| &mut options.$field, $help)),*]
    };
}
const SWITCHES: [(&str, &str, Field<bool>, &str); 9] = switches![
    "whole-component" whole_component "Try one band for a whole component before fusing step by step",
    "serialize-sccs" serialize_sccs "Never fuse strongly connected components",
    "maximize-band-depth" maximize_band_depth "Fuse only where no band gets shallower",
    "maximize-coincidence" maximize_coincidence "Fuse only where no band loses coincident members",
    "outer-coincidence" outer_coincidence "Accept only bands whose first member is coincident",
    "separate-components" separate_components "Put independent components in a set [default]",
    "treat-coalescing" treat_coalescing "Keep coefficients too small to fold loops into one [default]",
    "carry-self-first" carry_self_first "Carry a statement's own dependences first [default]",
    "split-scaled" split_scaled "Turn rows like 2i and 2i + 1 into i and a sequence [default]"
];
const LIMITS: [(&str, Field<Option<u64>>, &str); 2] = [
    (
        "schedule-max-coefficient",
        |options| &mut options.max_coefficient,
        "Limit the coefficients in bands; -1 for no limit",
    ),
    (
        "schedule-max-constant-term",
        |options| &mut options.max_constant_term,
        "Limit the shifts in bands; -1 for no limit",
    ),
];
const ALGORITHM: &str = "schedule-algorithm";

/// The flags that were given.
pub struct SchedulerFlags(ArgMatches);

impl SchedulerFlags {
    /// The defaults, changed by a line `# OPTIONS: FLAGS` of the input, and then by these flags.
    pub fn options(&self, input: &str) -> Result<SchedulerOptions> {
        let mut options = SchedulerOptions::default();
        for line in input.lines().filter_map(|line| line.strip_prefix("# OPTIONS:")) {
            let command = Self::augment_args(Command::new("# OPTIONS:").no_binary_name(true));
            Self(command.try_get_matches_from(line.split_whitespace())?).apply(&mut options);
        }
        self.apply(&mut options);
        Ok(options)
    }

    fn apply(&self, options: &mut SchedulerOptions) {
        for (on, off, field, _) in SWITCHES {
            *field(options) = self.0.get_flag(on) || (*field(options) && !self.0.get_flag(off));
        }
        for (name, field, _) in LIMITS {
            if let Some(&limit) = self.0.get_one::<i64>(name) {
                *field(options) = u64::try_from(limit).ok();
            }
        }
        if let Some(name) = self.0.get_one::<String>(ALGORITHM) {
            options.algorithm = if name == "feautrier" { Algorithm::Feautrier } else { Algorithm::Bands };
        }
    }
}

impl FromArgMatches for SchedulerFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self(matches.clone()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        self.0 = matches.clone();
        Ok(())
    }
}

impl Args for SchedulerFlags {
    fn augment_args(command: Command) -> Command {
        let flag = |name| Arg::new(name).long(name);
        let switches = SWITCHES.into_iter().flat_map(|(on, off, _, help)| {
            [flag(on).help(help).overrides_with(off), flag(off).hide(true)]
                .map(|switch| switch.action(ArgAction::SetTrue))
        });
        let limit = |(name, _, help)| {
            flag(name)
                .help(help)
                .value_name("N")
                .value_parser(value_parser!(i64))
                .allow_negative_numbers(true)
        };
        let algorithm = flag(ALGORITHM)
            .value_name("NAME")
            .value_parser(["isl", "feautrier"])
            .help("Permutable bands, or Feautrier's rows alone");
        let command = command.args(switches).args(LIMITS.map(limit)).arg(algorithm).args_override_self(true);
        command.after_help("Each switch has a negation, such as --no-schedule-split-scaled.")
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}
