//! Tokens, and the state that all parts of the parser share.

use super::{MAX_DIMENSIONS, MAX_NESTING};
use crate::{Budget, Error, Var};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Name,
    Integer,
    And,
    Or,
    Not,
    Implies,
    Exists,
    True,
    False,
    Floor,
    Ceil,
    FloorDiv,
    CeilDiv,
    Min,
    Max,
    Mod,
    Infinity,
    NotANumber,
    Arrow,
    /// `//`.
    Quotient,
    Relation(Relation),
    /// Any other single character.
    Mark(u8),
    End,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Relation {
    Equal,
    Unequal,
    /// `<`, `<=`, `>`, `>=`, and doubled for the lexicographic order.
    Order {
        greater: bool,
        or_equal: bool,
        lexicographic: bool,
    },
}

#[derive(Clone, Copy)]
pub(super) struct Token {
    pub kind: Kind,
    start: usize,
    end: usize,
    /// For an opening bracket, the index of the one that closes it.
    pub partner: usize,
    /// For an opening bracket, whether a comparison or a truth value stands inside and is no part of an expression.
    pub holds_formula: bool,
}

fn keyword(word: &str) -> Kind {
    const KEYWORDS: [(&str, Kind); 18] = [
        ("and", Kind::And),
        ("or", Kind::Or),
        ("mod", Kind::Mod),
        ("floor", Kind::Floor),
        ("exists", Kind::Exists),
        ("not", Kind::Not),
        ("implies", Kind::Implies),
        ("true", Kind::True),
        ("false", Kind::False),
        ("ceil", Kind::Ceil),
        ("floord", Kind::FloorDiv),
        ("ceild", Kind::CeilDiv),
        ("min", Kind::Min),
        ("max", Kind::Max),
        ("infty", Kind::Infinity),
        ("infinity", Kind::Infinity),
        ("nan", Kind::NotANumber),
        ("", Kind::End),
    ];
    KEYWORDS.iter().find(|(name, _)| name.eq_ignore_ascii_case(word)).map_or(Kind::Name, |&(_, kind)| kind)
}

/// The kind and the length of the token that starts `rest`, which is not blank.
fn token(rest: &str) -> (Kind, usize) {
    let bytes = rest.as_bytes();
    let run = |from: usize, test: fn(&u8) -> bool| {
        from + bytes[from..].iter().take_while(|byte| test(byte)).count()
    };
    match bytes {
        [b'0'..=b'9', ..] => (Kind::Integer, run(0, u8::is_ascii_digit)),
        [b'a'..=b'z' | b'A'..=b'Z' | b'_' | 128.., ..] => {
            let len =
                run(run(0, |&byte| byte.is_ascii_alphanumeric() || byte == b'_' || byte >= 128), |&byte| {
                    byte == b'\''
                });
            (if len == 1 { Kind::Name } else { keyword(&rest[..len]) }, len)
        }
        [b'-', b'>', ..] => (Kind::Arrow, 2),
        [b'/', b'/', ..] => (Kind::Quotient, 2),
        [b'/', b'\\', ..] | [b'&', b'&', ..] => (Kind::And, 2),
        [b'\\', b'/', ..] | [b'|', b'|', ..] => (Kind::Or, 2),
        [b'&', ..] => (Kind::And, 1),
        [b'|', ..] => (Kind::Or, 1),
        [b'%', ..] => (Kind::Mod, 1),
        [b'!', b'=', ..] => (Kind::Relation(Relation::Unequal), 2),
        [b'!', ..] => (Kind::Not, 1),
        [b'=', tail @ ..] => (Kind::Relation(Relation::Equal), 1 + usize::from(tail.first() == Some(&b'='))),
        [sign @ (b'<' | b'>'), tail @ ..] => {
            let lexicographic = tail.first() == Some(sign);
            let or_equal = tail.get(usize::from(lexicographic)) == Some(&b'=');
            let relation = Relation::Order { greater: *sign == b'>', or_equal, lexicographic };
            (Kind::Relation(relation), 1 + usize::from(lexicographic) + usize::from(or_equal))
        }
        [mark, ..] => (Kind::Mark(*mark), 1),
        [] => (Kind::End, 0),
    }
}

/// Skips blanks, comments, and the backslashes that continue lines.
fn skip_blanks(mut rest: &str) -> &str {
    loop {
        rest = rest.trim_start();
        rest = match rest.as_bytes() {
            [b'#', ..] => rest.trim_start_matches(|c| c != '\n'),
            [b'\\', b'\n' | b'\r', ..] => &rest[1..],
            [0xef, 0xbb, 0xbf, ..] => &rest[3..],
            _ => return rest,
        };
    }
}

pub(super) type Result<T> = std::result::Result<T, Error>;

pub(super) struct Parser<'a> {
    text: &'a str,
    tokens: Vec<Token>,
    pub next: usize,
    /// The name of each variable; empty for one that has none.
    pub scope: Vec<&'a str>,
    depth: usize,
    pub budget: &'a Budget,
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a str, budget: &'a Budget) -> Result<Self> {
        let (mut tokens, mut rest) = (Vec::<Token>::with_capacity(text.len() / 2 + 1), skip_blanks(text));
        // The open brackets, each with whether a `?` or a `:` has shown it to hold an expression.
        let mut open = Vec::<(usize, bool)>::new();
        loop {
            let ((kind, len), start, index) = (token(rest), text.len() - rest.len(), tokens.len());
            tokens.push(Token { kind, start, end: start + len, partner: index, holds_formula: false });
            match (kind, open.len(), open.last_mut()) {
                (Kind::End, ..) => {
                    return Ok(Self { text, tokens, next: 0, scope: Vec::new(), depth: 0, budget });
                }
                (Kind::Mark(b'(' | b'[' | b'{'), MAX_NESTING, _) => {
                    return Err(Error::syntax(
                        text,
                        start,
                        format!("this nests more than {MAX_NESTING} deep"),
                    ));
                }
                (Kind::Mark(b'(' | b'[' | b'{'), ..) => open.push((index, false)),
                (Kind::Mark(b')' | b']' | b'}'), _, Some(&mut (opening, is_expression))) => {
                    open.pop();
                    tokens[opening].partner = index;
                    tokens[opening].holds_formula &= !is_expression;
                    if let Some(&(outer, _)) = open.last() {
                        tokens[outer].holds_formula |= tokens[opening].holds_formula;
                    }
                }
                (Kind::Relation(_) | Kind::True | Kind::False | Kind::Exists, _, Some((opening, _))) => {
                    tokens[*opening].holds_formula = true
                }
                (Kind::Mark(b'?'), _, Some((_, is_expression))) => *is_expression = true,
                (Kind::Mark(b':'), _, Some((opening, is_expression))) => {
                    *is_expression |= !tokens[*opening].holds_formula
                        && tokens[opening.saturating_sub(1)].kind != Kind::Exists;
                }
                _ => {}
            }
            rest = skip_blanks(&rest[len..]);
        }
    }

    pub fn error<T>(&self, message: impl Into<String>) -> Result<T> {
        Err(Error::syntax(self.text, self.token(self.next).start, message))
    }

    pub fn token(&self, index: usize) -> &Token {
        &self.tokens[index.min(self.tokens.len() - 1)]
    }

    /// The kind of the token that is `ahead` places after the next.
    pub fn peek(&self, ahead: usize) -> Kind {
        self.token(self.next + ahead).kind
    }

    pub fn at(&self, mark: u8) -> bool {
        self.peek(0) == Kind::Mark(mark)
    }

    pub fn spelling(&self) -> &'a str {
        let token = self.token(self.next);
        &self.text[token.start..token.end]
    }

    pub fn take(&mut self) -> &'a str {
        let spelling = self.spelling();
        self.next += 1;
        spelling
    }

    pub fn eat_kind(&mut self, kind: Kind) -> bool {
        let found = self.peek(0) == kind;
        self.next += usize::from(found);
        found
    }

    pub fn eat(&mut self, mark: u8) -> bool {
        self.eat_kind(Kind::Mark(mark))
    }

    pub fn expect(&mut self, mark: u8) -> Result<()> {
        if self.eat(mark) { Ok(()) } else { self.error(format!("expected `{}`", char::from(mark))) }
    }

    pub fn expect_arrow(&mut self) -> Result<()> {
        if self.eat_kind(Kind::Arrow) { Ok(()) } else { self.error("expected `->`") }
    }

    /// Gives the next variable a name.
    pub fn declare(&mut self, name: &'a str) -> Result<Var> {
        if self.scope.len() == MAX_DIMENSIONS {
            return self.error(format!("there are more than {MAX_DIMENSIONS} variables"));
        }
        self.scope.push(name);
        Ok(Var::new(self.scope.len() - 1))
    }

    /// Reads the name of a variable.
    pub fn variable(&mut self) -> Result<Var> {
        let name = self.spelling();
        match self.scope.iter().rposition(|&known| known == name) {
            _ if self.peek(0) != Kind::Name => self.error("expected an expression"),
            Some(index) => {
                self.next += 1;
                Ok(Var::new(index))
            }
            None => self.error(format!("`{name}` is not declared")),
        }
    }

    pub fn separated<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(b',') {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Guards recursion that no bracket accompanies.
    pub fn nested<T>(&mut self, inner: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_NESTING {
            return self.error(format!("this nests more than {MAX_NESTING} deep"));
        }
        self.depth += 1;
        let result = inner(self);
        self.depth -= 1;
        result
    }

    /// Whether a `?` comes before the end of the current entry or bracket.
    pub fn at_conditional(&self) -> bool {
        let mut index = self.next;
        loop {
            match self.token(index).kind {
                Kind::Mark(b'?') => return true,
                Kind::Mark(b')' | b']' | b'}' | b',' | b';' | b':') | Kind::End => return false,
                _ => index = self.token(index).partner + 1,
            }
        }
    }
}
