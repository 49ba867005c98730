//! Operators on sets, maps and their unions: `|` or `+` unites, `&` or `*` intersects, `-` subtracts and `!`
//! complements. They work on references, within the default [`Budget`], and give a `Result`.

use std::ops::{Add, BitAnd, BitOr, Mul, Not, Sub};

use crate::{Budget, Error, Relation, Union};

macro_rules! operators {
    ($type:ty: $($trait:ident::$method:ident = $work:expr),*) => {$(
        impl<const M: bool> $trait for &$type {
            type Output = Result<$type, Error>;

            fn $method(self, other: Self) -> Self::Output {
                $work(self, other, &Budget::default())
            }
        }
    )*};
}
operators!(Relation<M>: BitOr::bitor = |a, b, _| Relation::union(a, b), Add::add = |a, b, _| Relation::union(a, b),
    BitAnd::bitand = Relation::intersect, Mul::mul = Relation::intersect, Sub::sub = Relation::subtract);
operators!(Union<Relation<M>>: BitOr::bitor = Union::union, Add::add = Union::union,
    BitAnd::bitand = Union::intersect, Mul::mul = Union::intersect, Sub::sub = Union::<Relation<M>>::subtract);

impl<const M: bool> Not for &Relation<M> {
    type Output = Result<Relation<M>, Error>;

    fn not(self) -> Self::Output {
        self.complement(&Budget::default())
    }
}
