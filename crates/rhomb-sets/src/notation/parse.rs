//! Reading isl's notation.
//!
//! ```text
//! object   = [ "[" names "]" "->" ] "{" piece { ";" piece } "}"
//! piece    = [ tuple [ "->" tuple ] ] [ ":" formula ]
//! formula  = "true" | "false" | "not" formula | "exists" names ":" formula | formula ("and" | "or") formula
//!          | exprs { relation exprs }
//! expr     = sums and constant multiples of: integer | name | floor(e) | ceil(e) | e / integer | e mod integer
//! ```

use itertools::{Itertools, iproduct};

use crate::space::Spaced;
use crate::{Aff, Budget, Constraint, Error, Int, Polyhedron, Region, Tuple, Var};

/// Parentheses and quantifiers may nest this deep.
const MAX_NESTING: usize = 100;
/// The steps that eliminating quantifiers and multiplying out may take while one text is read.
const STEPS: u64 = 50_000_000;
const KEYWORDS: [&str; 9] = ["and", "or", "not", "exists", "mod", "floor", "ceil", "true", "false"];

type Result<T> = std::result::Result<T, Error>;

pub(crate) fn parse(text: &str, is_map: bool) -> Result<Spaced> {
    let mut parser =
        Parser { text, rest: text.trim_start(), scope: Vec::new(), depth: 0, budget: Budget::new(STEPS) };
    let object = parser.object(is_map)?;
    if parser.rest.is_empty() { Ok(object) } else { parser.error("expected the end of the text") }
}

/// `numerator / denominator`, with a positive denominator.
#[derive(Clone)]
struct Ratio {
    numerator: Aff,
    denominator: Int,
}

impl Ratio {
    fn whole(numerator: Aff) -> Self {
        Self { numerator, denominator: Int::ONE }
    }

    /// `self + sign * other`.
    fn add(&self, sign: i64, other: &Self) -> Self {
        let numerator =
            self.numerator.combine(&other.denominator, &other.numerator, &(self.denominator.clone() * sign));
        Self { numerator, denominator: &self.denominator * &other.denominator }
    }
}

struct Parser<'a> {
    text: &'a str,
    rest: &'a str,
    /// The name of each variable; empty for one that has none.
    scope: Vec<&'a str>,
    depth: usize,
    budget: Budget,
}

impl<'a> Parser<'a> {
    fn error<T>(&self, message: impl Into<String>) -> Result<T> {
        Err(Error::Syntax { offset: self.text.len() - self.rest.len(), message: message.into() })
    }

    fn take(&mut self, len: usize) -> &'a str {
        let (token, rest) = self.rest.split_at(len);
        self.rest = rest.trim_start();
        token
    }

    /// The name or keyword that comes next; empty if there is none.
    fn peek_word(&self) -> &'a str {
        let is_part = |c: char| c.is_alphanumeric() || c == '_' || c == '\'';
        let word = &self.rest[..self.rest.find(|c| !is_part(c)).unwrap_or(self.rest.len())];
        if word.starts_with(|c: char| c.is_ascii_digit()) { "" } else { word }
    }

    fn at_name(&self) -> bool {
        !self.peek_word().is_empty() && !KEYWORDS.contains(&self.peek_word())
    }

    fn eat(&mut self, token: &str) -> bool {
        let found =
            if KEYWORDS.contains(&token) { self.peek_word() == token } else { self.rest.starts_with(token) };
        if found {
            self.take(token.len());
        }
        found
    }

    fn expect(&mut self, token: &str) -> Result<()> {
        if self.eat(token) { Ok(()) } else { self.error(format!("expected `{token}`")) }
    }

    /// Parses a name and gives it the next variable.
    fn declare(&mut self) -> Result<Var> {
        if !self.at_name() {
            return self.error("expected a name");
        }
        let name = self.take(self.peek_word().len());
        self.scope.push(name);
        Ok(Var::new(self.scope.len() - 1))
    }

    fn separated<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn bracketed<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.expect("[")?;
        let items = if self.rest.starts_with(']') { Vec::new() } else { self.separated(item)? };
        self.expect("]")?;
        Ok(items)
    }

    fn nested<T>(&mut self, inner: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_NESTING {
            return self.error(format!("this nests more than {MAX_NESTING} deep"));
        }
        self.depth += 1;
        let result = inner(self);
        self.depth -= 1;
        result
    }

    fn object(&mut self, is_map: bool) -> Result<Spaced> {
        if self.rest.starts_with('[') {
            self.bracketed(Self::declare)?;
            self.expect("->")?;
        }
        let params = self.scope.iter().map(|&name| name.to_owned()).collect_vec();
        self.expect("{")?;
        let (tuples, mut region) = self.piece(is_map)?;
        while self.eat(";") && !self.rest.starts_with('}') {
            self.scope.truncate(params.len());
            let (more_tuples, more) = self.piece(is_map)?;
            if more_tuples != tuples {
                return Err(Error::SpaceMismatch(
                    tuples.iter().join(" -> "),
                    more_tuples.iter().join(" -> "),
                ));
            }
            region = region.union(&more);
        }
        self.expect("}")?;
        Ok(Spaced { params, tuples, region })
    }

    fn piece(&mut self, is_map: bool) -> Result<(Vec<Tuple>, Region)> {
        let (mut tuples, mut equalities) = (Vec::new(), Vec::new());
        if is_map || !self.rest.starts_with(':') {
            tuples.push(self.tuple(&mut equalities)?);
        }
        if is_map {
            self.expect("->")?;
            tuples.push(self.tuple(&mut equalities)?);
        }
        let formula = if self.eat(":") && !self.rest.starts_with(['}', ';']) {
            self.disjunction()?
        } else {
            Region::universe()
        };
        Ok((tuples, formula.intersect(&Polyhedron::new(equalities).into(), &self.budget)?))
    }

    /// An entry is a new name, an expression that it equals, or `name = expression`.
    fn tuple(&mut self, equalities: &mut Vec<Constraint>) -> Result<Tuple> {
        let name = self.take(self.peek_word().len());
        let entries = self.bracketed(|this| {
            let var = Var::new(this.scope.len());
            if this.at_name() && !this.scope.contains(&this.peek_word()) {
                this.declare()?;
                if !this.eat("=") {
                    return Ok(());
                }
            } else {
                this.scope.push("");
            }
            equalities.push(Constraint::zero(this.sum()?.add(-1, &Ratio::whole(var.into())).numerator));
            Ok(())
        })?;
        Ok(Tuple::new(name, entries.len()))
    }

    fn disjunction(&mut self) -> Result<Region> {
        let mut parts = self.conjunction()?.parts().to_vec();
        while self.eat("or") || self.eat("||") {
            parts.extend_from_slice(self.conjunction()?.parts());
        }
        Ok(Region::from_iter(parts))
    }

    fn conjunction(&mut self) -> Result<Region> {
        let mut region = self.nested(Self::literal)?;
        while self.eat("and") || self.eat("&&") {
            region = region.intersect(&self.nested(Self::literal)?, &self.budget)?;
        }
        Ok(region)
    }

    fn literal(&mut self) -> Result<Region> {
        if self.eat("true") {
            Ok(Region::universe())
        } else if self.eat("false") {
            Ok(Region::empty())
        } else if self.eat("not") {
            Ok(self.nested(Self::literal)?.complement(&self.budget)?)
        } else if self.eat("exists") {
            self.exists()
        } else if self.at_parenthesised_formula() {
            self.expect("(")?;
            let region = self.disjunction()?;
            self.expect(")")?;
            Ok(region)
        } else {
            self.comparison()
        }
    }

    /// A parenthesis holds a formula, not an expression, if a relation or a truth value stands in it.
    fn at_parenthesised_formula(&self) -> bool {
        let mut depth = 0;
        let inside = self.rest.split(|c| {
            depth += i32::from(c == '(') - i32::from(c == ')');
            depth == 0
        });
        inside.take(1).any(|inside| {
            inside.contains(['<', '>', '='])
                || inside
                    .split(|c: char| !c.is_alphanumeric() && c != '_')
                    .any(|word| word == "true" || word == "false")
        })
    }

    fn exists(&mut self) -> Result<Region> {
        let (first, parenthesised) = (self.scope.len(), self.eat("("));
        let definitions = self.separated(|this| {
            let var = this.declare()?;
            Ok(if this.eat("=") {
                Some(Constraint::zero(this.sum()?.add(-1, &Ratio::whole(var.into())).numerator))
            } else {
                None
            })
        })?;
        self.expect(":")?;
        let body = self
            .disjunction()?
            .intersect(&Polyhedron::new(definitions.into_iter().flatten()).into(), &self.budget)?;
        if parenthesised {
            self.expect(")")?;
        }
        self.scope.truncate(first);
        Ok(body.project(|var| var.index() >= first, &self.budget)?)
    }

    fn comparison(&mut self) -> Result<Region> {
        let mut left = self.separated(Self::sum)?;
        let mut region = None;
        while let Some(relation) =
            ["<=", ">=", "!=", "==", "<", ">", "="].into_iter().find(|relation| self.eat(relation))
        {
            let right = self.separated(Self::sum)?;
            for (a, b) in iproduct!(&left, &right) {
                let difference = a.add(-1, b).numerator;
                let holds: Region = match relation {
                    "<=" => Constraint::le(difference, 0).into(),
                    ">=" => Constraint::le(0, difference).into(),
                    "<" => Constraint::lt(difference, 0).into(),
                    ">" => Constraint::lt(0, difference).into(),
                    "!=" => Constraint::zero(difference).negations().map(Polyhedron::from).collect(),
                    _ => Constraint::zero(difference).into(),
                };
                region = Some(holds.intersect(&region.unwrap_or_else(Region::universe), &self.budget)?);
            }
            left = right;
        }
        region.map_or_else(|| self.error("expected a comparison"), Ok)
    }

    fn sum(&mut self) -> Result<Ratio> {
        let mut sum = self.product()?;
        while let Some(sign) =
            [("+", 1), ("-", -1)].into_iter().find_map(|(token, sign)| self.eat(token).then_some(sign))
        {
            sum = sum.add(sign, &self.product()?);
        }
        Ok(sum)
    }

    fn product(&mut self) -> Result<Ratio> {
        if self.eat("-") {
            return Ok(Ratio::whole(Aff::ZERO).add(-1, &self.nested(Self::product)?));
        }
        let mut product = self.factor()?;
        loop {
            let constant = product.numerator.as_constant().cloned();
            let adjacent =
                self.at_name() || self.rest.starts_with('(') || matches!(self.peek_word(), "floor" | "ceil");
            if self.eat("/") {
                product.denominator = product.denominator * self.divisor()?;
            } else if self.eat("mod") || self.eat("%") {
                product.numerator = product.numerator.modulo(self.divisor()? * &product.denominator);
            } else if self.eat("*") || (constant.is_some() && adjacent) {
                let factor = self.factor()?;
                product.numerator = match (constant, factor.numerator.as_constant()) {
                    (Some(constant), _) => &factor.numerator * constant,
                    (None, Some(constant)) => product.numerator * constant,
                    (None, None) => return self.error("a product of two variables is not affine"),
                };
                product.denominator = product.denominator * factor.denominator;
            } else {
                return Ok(product);
            }
        }
    }

    fn integer(&mut self) -> Option<Int> {
        let len = self.rest.bytes().take_while(u8::is_ascii_digit).count();
        self.take(len).parse().ok()
    }

    fn divisor(&mut self) -> Result<Int> {
        self.integer()
            .filter(|divisor| *divisor > 0)
            .map_or_else(|| self.error("expected a positive integer"), Ok)
    }

    fn factor(&mut self) -> Result<Ratio> {
        if self.eat("-") {
            return Ok(Ratio::whole(Aff::ZERO).add(-1, &self.nested(Self::factor)?));
        }
        let rounding = ["floor", "ceil"].into_iter().find(|word| self.eat(word));
        if rounding.is_some() || self.rest.starts_with('(') {
            self.expect("(")?;
            let inside = self.nested(Self::sum)?;
            self.expect(")")?;
            return Ok(match rounding {
                Some("floor") => Ratio::whole(inside.numerator.floor_div(inside.denominator)),
                Some(_) => Ratio::whole(inside.numerator.ceil_div(inside.denominator)),
                None => inside,
            });
        }
        if let Some(integer) = self.integer() {
            return Ok(Ratio::whole(integer.into()));
        }
        let name = self.peek_word();
        match self.scope.iter().rposition(|&known| known == name) {
            _ if !self.at_name() => self.error("expected an expression"),
            Some(index) => {
                self.take(name.len());
                Ok(Ratio::whole(Var::new(index).into()))
            }
            None => self.error(format!("`{name}` is not declared")),
        }
    }
}
