//! Parametric integer programs in PipLib's format: a context, `-1`, the problem, and keywords.

use rhomb_sets::{Budget, Constraint, Error, MatrixReader, Params, Polyhedron, Set};

fn non_negative(set: &Set) -> Set {
    let entries = set.space().dims(0..set.space().n_dims());
    set.with_region(
        set.region().restrict(&entries.into_iter().map(|var| Constraint::le(0, var)).collect::<Polyhedron>()),
    )
}

/// The optimum, the parameter values for which there is no point, and those for which there is no optimum.
pub fn solve(text: &str, budget: &Budget) -> Result<String, Error> {
    let mut reader = MatrixReader::new(text);
    let context = reader.set(&Params::default(), budget)?;
    if reader.peek() != Some("-1") {
        return Err(reader.error("expected -1, which says that there is no big parameter"));
    }
    reader.skip_word();
    // The entries of the context are parameters too.
    let numbered = Params::numbered(context.params().len() + context.space().n_dims());
    let params = Params::from([&context.params()[..], &numbered[context.params().len()..]].concat());
    let mut problem = reader.set(&params, budget)?;
    let [mut is_maximum, mut signed_params, mut signed_unknowns] = [false; 3];
    while let Some(word) = reader.peek() {
        match word.to_ascii_lowercase().as_str() {
            "maximize" => is_maximum = true,
            "urs_parms" => signed_params = true,
            "urs_unknowns" => signed_unknowns = true,
            "rational" => return Err(reader.error("only integer programs are supported")),
            _ => return Err(reader.error("expected Maximize, Urs_parms or Urs_unknowns")),
        }
        reader.skip_word();
    }
    let context =
        Set::new(params, None, if signed_params { context } else { non_negative(&context) }.region().clone());
    problem =
        if signed_unknowns { problem } else { non_negative(&problem) }.intersect_params(&context, budget)?;
    let (optimum, unbounded) = problem.lex_optimum(is_maximum, budget)?;
    let none = context.subtract(&optimum.domain().union(&unbounded)?, budget)?.coalesce(budget)?;
    let optimum = problem.with_region(optimum.coalesce(budget)?.to_map().region().clone());
    let unbounded = if unbounded.is_empty(budget)? {
        String::new()
    } else {
        format!("unbounded: {}\n", unbounded.coalesce(budget)?)
    };
    Ok(format!("{optimum}\nno solution: {none}\n{unbounded}"))
}
