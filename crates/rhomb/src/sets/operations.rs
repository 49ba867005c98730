//! The operations of the calculator.

use itertools::Itertools;
use rhomb_schedule::{Accesses, Code, Constraints, Order, Schedule};
use rhomb_sets::{
    Budget, Extremum, Int, Piecewise, Polynomial, Rational, Region, Relation, Set, Union, UnionMap, UnionSet,
};

use super::value::{Failure, Result, Value};

/// Where one operator starts another, the longer comes first.
pub const OPERATORS: [&str; 16] =
    ["->*", "->-", "->", "<<=", ">>=", "<<", ">>", "+", "-", "*", "%", ".", "@", "cross", "before", "after"];
pub const COMPARISONS: [&str; 5] = ["<=", ">=", "<", ">", "="];
pub const FUNCTIONS: [&str; 31] = [
    "aff",
    "box",
    "card",
    "coalesce",
    "codegen",
    "complement",
    "curry",
    "deltas",
    "deltas_map",
    "disjoint",
    "dom",
    "domain",
    "domain_map",
    "identity",
    "lb",
    "lexmax",
    "lexmin",
    "map",
    "params",
    "poly",
    "ran",
    "range",
    "range_map",
    "sample",
    "scan",
    "sum",
    "ub",
    "uncurry",
    "unwrap",
    "wrap",
    "zip",
];

/// The set of parameter values that `set` is, if it is one.
fn as_params(set: &UnionSet) -> Option<&Set> {
    set.members().iter().exactly_one().ok().filter(|only| only.tuple().is_none())
}

fn lex_optimum<const M: bool>(relation: &Union<Relation<M>>, greatest: bool, budget: &Budget) -> Result
where
    Value: From<Union<Relation<M>>>,
{
    let mut unbounded = Vec::new();
    let optimum = relation.map(budget, |member| {
        let (function, without) = member.lex_optimum(greatest, budget)?;
        unbounded.push(without);
        Ok(member.with_region(function.to_map().region().clone()))
    })?;
    let unbounded = UnionSet::new(relation.params(), unbounded, budget)?.coalesce(budget)?;
    Ok(match as_params(&unbounded) {
        _ if unbounded.members().is_empty() => optimum.into(),
        Some(values) if values.region().is_universe() => Value::Missing("unbounded".to_owned()),
        _ => Value::Missing(format!("unbounded for {unbounded}")),
    })
}

/// The functions of sets and maps alike.
fn of_relation<const M: bool>(name: &str, relation: &Union<Relation<M>>, budget: &Budget) -> Result
where
    Value: From<Union<Relation<M>>>,
{
    Ok(Value::from(match name {
        "aff" => relation.affine_hull(budget)?,
        "box" => relation.box_hull(budget)?,
        "poly" => relation.convex_hull(budget)?,
        "coalesce" => relation.coalesce(budget)?,
        "complement" => relation.map(budget, |member| member.complement(budget))?,
        "disjoint" => relation.disjoint(budget)?,
        "sample" => Union::new(relation.params(), relation.sample(budget)?, budget)?,
        "scan" => relation.map(budget, |member| {
            let points = member.points(budget)?;
            Ok(member.with_region(
                points
                    .iter()
                    .flat_map(|point| member.singleton(point).region().parts().to_vec())
                    .collect::<Region>(),
            ))
        })?,
        "lexmin" | "lexmax" => return lex_optimum(relation, name == "lexmax", budget),
        "card" => return Ok(Value::Polynomial(relation.count(budget)?)),
        "params" => return Ok(Value::Set(relation.parameter_values(budget)?.coalesce(budget)?.into())),
        _ => return Err(Failure::Operands),
    }))
}

pub fn unary(name: &str, operand: &Value, budget: &Budget) -> Result {
    let anything = || Set::new(Vec::new(), None, Region::universe());
    let code = |map: &UnionMap| Code::of_map(map, &anything(), &UnionMap::default(), budget).map(Value::Code);
    Ok(match (name, operand.plain()) {
        ("identity", Value::Set(set)) => set.identity().into(),
        ("unwrap", Value::Set(set)) => set.unwrap().into(),
        ("codegen", Value::Set(set)) => {
            Value::Code(Schedule::new(set.clone()).generate(&anything(), budget)?)
        }
        (_, Value::Set(set)) if !set.members().is_empty() => of_relation(name, set, budget)?,
        (_, Value::Set(set)) => {
            of_relation(name, set, budget).or_else(|_| unary(name, &set.identity().into(), budget))?
        }
        ("codegen", Value::Map(map)) => code(map)?,
        ("dom" | "domain", Value::Map(map)) => map.domain(budget)?.into(),
        ("ran" | "range", Value::Map(map)) => map.range(budget)?.into(),
        ("deltas", Value::Map(map)) => map.deltas(budget)?.into(),
        ("deltas_map", Value::Map(map)) => map.deltas_map().into(),
        ("domain_map", Value::Map(map)) => map.domain_map().into(),
        ("range_map", Value::Map(map)) => map.range_map().into(),
        ("wrap", Value::Map(map)) => map.wrap().into(),
        ("zip", Value::Map(map)) => map.zip().into(),
        ("curry", Value::Map(map)) => map.curry().into(),
        ("uncurry", Value::Map(map)) => map.uncurry().into(),
        ("^+", Value::Map(map)) => map.transitive_closure(budget)?.into(),
        (_, Value::Map(map)) => of_relation(name, map, budget)?,
        ("sum", Value::Polynomial(polynomial)) => polynomial.sum(budget)?.into(),
        ("ub", Value::Polynomial(polynomial)) => polynomial.bound(Extremum::Max, budget)?.into(),
        ("lb", Value::Polynomial(polynomial)) => polynomial.bound(Extremum::Min, budget)?.into(),
        ("coalesce", Value::Polynomial(polynomial)) => polynomial.coalesce(budget)?.into(),
        ("dom" | "domain", Value::Polynomial(polynomial)) => polynomial.domain().into(),
        ("coalesce", Value::Fold(fold)) => fold.coalesce(budget)?.into(),
        ("dom" | "domain", Value::Fold(fold)) => fold.domain().into(),
        ("codegen", Value::Schedule(schedule)) => Value::Code(schedule.generate(&anything(), budget)?),
        ("map", Value::Schedule(schedule)) => schedule.to_map(budget)?.into(),
        ("dom" | "domain", Value::Schedule(schedule)) => schedule.domain.clone().into(),
        _ => return Err(Failure::Operands),
    })
}

pub fn power(base: &Value, exponent: i64, budget: &Budget) -> Result {
    Ok(base.to_map()?.power(exponent, budget)?.into())
}

/// The operators on two sets or two maps alike.
fn of_relations<const M: bool>(
    operator: &str,
    a: &Union<Relation<M>>,
    b: &Union<Relation<M>>,
    budget: &Budget,
) -> Result
where
    Value: From<Union<Relation<M>>>,
{
    Ok(match operator {
        "+" => a.union(b, budget)?.into(),
        "-" => a.subtract(b, budget)?.into(),
        "*" => a.intersect(b, budget)?.into(),
        "%" => a.gist(b, budget)?.into(),
        "=" => Value::Truth(a.is_equal(b, budget)?),
        "<=" => Value::Truth(a.is_subset(b, budget)?),
        ">=" => Value::Truth(b.is_subset(a, budget)?),
        "<" => Value::Truth(a.is_strict_subset(b, budget)?),
        ">" => Value::Truth(b.is_strict_subset(a, budget)?),
        _ => return Err(Failure::Operands),
    })
}

/// The function on the points of `set`, which must be finite, with a constant on each.
fn values_at<V: rhomb_sets::Value>(
    function: &Union<Piecewise<V>>,
    set: &UnionSet,
    budget: &Budget,
) -> Result<Union<Piecewise<V>>> {
    Ok(function.intersect_domain(set, budget)?.map(budget, |member| {
        let domain = member.domain();
        let piece = |point: &Vec<Int>| {
            let value = member.piece_at(point)?.substitute(&|var| Some((&point[var.index()]).into()));
            Some((domain.singleton(point).region().clone(), value))
        };
        Ok(Piecewise::from_pieces(
            member.space().clone(),
            None,
            domain.points(budget)?.iter().filter_map(piece).collect(),
        ))
    })?)
}

pub fn binary(operator: &str, left: &Value, right: &Value, budget: &Budget) -> Result {
    use Value::{Fold, Integer, Map, Polynomial as Poly, Set, Truth};
    let is_nothing = |value: &Value| matches!(value, Set(set) if set.members().is_empty());
    Ok(match (operator, left.plain(), right.plain()) {
        ("after", a, b) => return binary("before", b, a, budget),
        (">>" | ">>=", a, b) => {
            return power(&binary(if operator == ">>" { "<<" } else { "<<=" }, b, a, budget)?, -1, budget);
        }
        ("*", Set(a), Set(b)) if as_params(a).is_some() && as_params(b).is_none() => {
            return binary("*", right, left, budget);
        }
        ("*", Set(a), Set(b)) if let Some(values) = as_params(b) => {
            a.intersect_params(values, budget)?.into()
        }
        ("%", Set(a), Set(b)) if let Some(values) = as_params(b) => a.gist_params(values, budget)?.into(),
        ("->", Set(a), Set(b)) => a.map_to(b, budget)?.into(),
        ("cross", Set(a), Set(b)) => a.product(b, budget)?.into(),
        ("<<", Set(a), Set(b)) => a.lex_lt(b, budget)?.into(),
        ("<<=", Set(a), Set(b)) => a.lex_le(b, budget)?.into(),
        ("()" | "." | "before", Set(_), Set(_)) if is_nothing(left) || is_nothing(right) => {
            Set(UnionSet::default())
        }
        (_, Set(a), Set(b)) => of_relations(operator, a, b, budget)?,
        ("()", Map(map), Set(set)) | ("." | "before", Set(set), Map(map)) => set.apply(map, budget)?.into(),
        ("*", Map(map), Set(set)) | ("*", Set(set), Map(map)) => map.intersect_domain(set, budget)?.into(),
        ("-", Map(map), Set(set)) => map.subtract_domain(set, budget)?.into(),
        ("%", Map(map), Set(set)) => map.gist_domain(set, budget)?.into(),
        ("->*", Map(map), Set(set)) => map.intersect_range(set, budget)?.into(),
        ("->-", Map(map), Set(set)) => map.subtract_range(set, budget)?.into(),
        (_, Map(_), other) | (_, other, Map(_)) if is_nothing(other) => {
            return binary(operator, &left.to_map()?.into(), &right.to_map()?.into(), budget);
        }
        ("." | "before", Map(first), Map(second)) | ("()", Map(second), Map(first)) => {
            first.then(second, budget)?.into()
        }
        ("cross", Map(a), Map(b)) => a.product(b, budget)?.into(),
        ("<<", Map(a), Map(b)) => a.lex_lt(b, budget)?.into(),
        ("<<=", Map(a), Map(b)) => a.lex_le(b, budget)?.into(),
        (_, Map(a), Map(b)) => of_relations(operator, a, b, budget)?,
        ("+", Poly(a), Poly(b)) => a.union(b, budget)?.into(),
        ("-", Poly(a), Poly(b)) => a.union(&b.negate(), budget)?.into(),
        ("*", Poly(a), Poly(b)) => a.multiply(b, budget)?.into(),
        ("*", Poly(a), Integer(factor)) | ("*", Integer(factor), Poly(a)) => a
            .map(budget, |member| {
                Ok(member.map_values(|value| Polynomial::scale(value, &Rational::from(factor))))
            })?
            .into(),
        ("*", Poly(a), Set(set)) => a.intersect_domain(set, budget)?.into(),
        ("%", Poly(a), Set(set)) => a.gist(set, budget)?.into(),
        ("@", Poly(a), Set(set)) => values_at(a, set, budget)?.into(),
        ("()", Poly(a), Set(set)) => a.intersect_domain(set, budget)?.sum(budget)?.into(),
        ("." | "before", Map(map), Poly(a)) | ("()", Poly(a), Map(map)) => a.sum_over(map, budget)?.into(),
        (".", Fold(a), Fold(b)) => a.union(b, budget)?.into(),
        ("*", Fold(a), Set(set)) => a.intersect_domain(set, budget)?.into(),
        ("%", Fold(a), Set(set)) => a.gist(set, budget)?.into(),
        ("@", Fold(a), Set(set)) => values_at(a, set, budget)?.into(),
        ("+", Truth(a), Truth(b)) => Truth(*a || *b),
        ("*", Truth(a), Truth(b)) => Truth(*a && *b),
        ("+", Integer(a), Integer(b)) => Integer(a + b),
        ("-", Integer(a), Integer(b)) => Integer(a - b),
        ("*", Integer(a), Integer(b)) => Integer(a * b),
        _ => return Err(Failure::Operands),
    })
}

/// With only certain sources: the dependences, and the accesses with no source. With only possible ones: the
/// dependences. With both: the dependences that are certain, and all.
pub fn dataflow(must: &Value, may: &Value, sink: &Value, order: &Value, budget: &Budget) -> Result {
    let order = if let Value::Schedule(tree) = order {
        Order::Tree(tree.clone())
    } else {
        Order::Map(order.to_map()?)
    };
    let accesses = Accesses {
        sink: sink.to_map()?,
        must_source: must.to_map()?,
        may_source: may.to_map()?,
        kill: UnionMap::default(),
        order,
    };
    let flow = accesses.flow(budget)?;
    let (certain, all) = (
        flow.must_dependence.range_factor_domain(budget)?,
        flow.may_dependence.range_factor_domain(budget)?.into(),
    );
    Ok(match (accesses.must_source.members(), accesses.may_source.members()) {
        (_, []) => Value::List(vec![all, flow.must_no_source.into()]),
        ([], _) => all,
        _ => Value::List(vec![certain.into(), all]),
    })
}

pub fn schedule(domain: &Value, validity: &Value, proximity: &Value, budget: &Budget) -> Result {
    let Value::Set(domain) = domain else { return Err(Failure::Operands) };
    let constraints = Constraints {
        validity: validity.to_map()?,
        proximity: proximity.to_map()?,
        ..Constraints::new(domain.clone())
    };
    Ok(Value::Schedule(constraints.schedule(&Default::default(), budget)?))
}
