//! Changes to the model that free a nest from the way its source was written.

mod collapse;
mod commute;
mod in_place;
mod partial;
mod privatize;

pub(crate) use collapse::collapse;
pub(crate) use commute::reduce_first;
pub(crate) use in_place::accumulate_in_place;
pub(crate) use partial::split_reductions;
pub(crate) use privatize::privatize;

use rhomb_scop::{Body, Statement};

use crate::traits::{self, Arrays};

fn is_product(arrays: &Arrays, statement: &Statement, body: &Body) -> bool {
    !traits::products(arrays, body, &Vec::from_iter(0..statement.depth())).is_empty()
}
