//! Changes to the model that free a nest from the way its source was written.

mod collapse;
mod commute;
mod in_place;
mod merge_stores;
mod partial;
mod privatize;
mod shift;

pub(crate) use collapse::collapse;
pub(crate) use commute::reduce_first;
pub(crate) use in_place::accumulate_in_place;
pub(crate) use merge_stores::merge_stores;
pub(crate) use partial::split_reductions;
pub(crate) use privatize::privatize;
pub(crate) use shift::count_by_target;

use rhomb_scop::{Body, Statement};

use crate::traits::{self, Arrays};

fn is_product(arrays: &Arrays, statement: &Statement, body: &Body) -> bool {
    !traits::products(arrays, body, &Vec::from_iter(0..statement.depth())).is_empty()
}
