//! Seeded random formulas, as text with a direct way to evaluate them.

use fastrand::Rng;
use itertools::Itertools;

/// Every variable lies within this distance of zero.
pub const RADIUS: i64 = 3;
pub const NAMES: [&str; 4] = ["n", "x", "y", "e"];

/// The seeds to try: the first `count`, or those that `RHOMB_SEEDS=FROM..TO` names.
pub fn seeds(count: u64) -> std::ops::Range<u64> {
    let chosen = std::env::var("RHOMB_SEEDS").ok();
    let range = chosen.as_ref().and_then(|range| range.split_once(".."));
    range.map_or(0..count, |(from, to)| from.parse().unwrap()..to.parse().unwrap())
}

/// `sum(coefficients * variables) + constant + floor_factor * floor(inner / divisor)` compared with zero.
#[derive(Clone)]
struct Atom {
    outer: Vec<i128>,
    floor: Option<(i128, Vec<i128>, i128)>,
    equality: bool,
}

/// A disjunction of conjunctions over `n`, `x`, `y` and an existential `e`.
pub struct Formula(Vec<Vec<Atom>>);

fn linear_text(row: &[i128]) -> String {
    NAMES.iter().zip(row).map(|(name, c)| format!("{c}*{name}")).chain([row[4].to_string()]).join(" + ")
}

fn linear_value(row: &[i128], point: [i64; 4]) -> i128 {
    row[4] + point.iter().zip(row).map(|(&x, c)| i128::from(x) * c).sum::<i128>()
}

impl Formula {
    /// With `huge`, some rows have coefficients near and past 64 bits.
    pub fn random(rng: &mut Rng, huge: bool) -> Self {
        let row = |rng: &mut Rng, with_existential: bool| {
            let mut row =
                (0..5).map(|_| if rng.bool() { rng.i128(-3..=3) } else { rng.i128(-1..=1) }).collect_vec();
            row[3] *= i128::from(with_existential);
            row
        };
        let atom = |rng: &mut Rng| {
            if huge && rng.u8(..3) == 0 {
                let scale = 1 << rng.u32(60..68);
                let mut outer = row(rng, false).iter().map(|c| c * scale).collect_vec();
                outer[0] += rng.i128(-1..=1);
                return Atom { outer, floor: None, equality: false };
            }
            let floor = (rng.u8(..5) == 0).then(|| (rng.i128(-3..=3), row(rng, false), rng.i128(2..=4)));
            Atom { outer: row(rng, !huge), floor, equality: rng.u8(..6) == 0 }
        };
        Self((0..rng.usize(1..=2)).map(|_| (0..rng.usize(1..=3)).map(|_| atom(rng)).collect()).collect())
    }

    /// The same formula, with its constraints and disjuncts shuffled, repeated and scaled.
    pub fn disguised(&self, rng: &mut Rng) -> Self {
        let mut parts = self.0.clone();
        for atoms in &mut parts {
            atoms.push(atoms[0].clone());
            for atom in atoms.iter_mut() {
                let factor = rng.i128(1..=3);
                atom.outer
                    .iter_mut()
                    .chain(atom.floor.as_mut().map(|floor| &mut floor.0))
                    .for_each(|c| *c *= factor);
            }
            rng.shuffle(atoms);
        }
        rng.shuffle(&mut parts);
        Self(parts)
    }

    /// The formula as a condition on `n`, `x` and `y`.
    pub fn text(&self) -> String {
        let atom = |atom: &Atom| {
            let floor = atom
                .floor
                .as_ref()
                .map(|(k, inner, d)| format!(" + {k}*floor(({})/{d})", linear_text(inner)));
            format!(
                "{}{} {} 0",
                linear_text(&atom.outer),
                floor.unwrap_or_default(),
                if atom.equality { "=" } else { ">=" }
            )
        };
        let body =
            self.0.iter().map(|atoms| format!("({})", atoms.iter().map(atom).join(" and "))).join(" or ");
        format!("-{RADIUS} <= n, x, y <= {RADIUS} and exists (e : -{RADIUS} <= e <= {RADIUS} and ({body}))")
    }

    pub fn holds(&self, [n, x, y]: [i64; 3]) -> bool {
        let atom = |atom: &Atom, point| {
            let floor =
                atom.floor.as_ref().map_or(0, |(k, inner, d)| k * linear_value(inner, point).div_euclid(*d));
            let value = linear_value(&atom.outer, point) + floor;
            value == 0 || (value > 0 && !atom.equality)
        };
        [n, x, y].iter().all(|v| v.abs() <= RADIUS)
            && (-RADIUS..=RADIUS)
                .any(|e| self.0.iter().any(|atoms| atoms.iter().all(|one| atom(one, [n, x, y, e]))))
    }
}
