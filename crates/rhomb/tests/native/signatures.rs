//! Random C signatures, with one file of callers and one of callees that check what they get.

use std::fmt::Write;

use fastrand::Rng;
use itertools::Itertools;

/// The types that survive `...` unchanged come first.
const SCALARS: [&str; 18] = [
    "int",
    "long",
    "double",
    "long double",
    "__int128",
    "_Complex double",
    "_Complex float",
    "_Complex long double",
    "__float128",
    "v4f",
    "v2f",
    "signed char",
    "unsigned char",
    "short",
    "unsigned short",
    "_Bool",
    "float",
    "_Float16",
];
const N_UNPROMOTED: usize = 8;

/// A type, with the path to each scalar in it and that scalar's type.
#[derive(Clone)]
struct Type {
    name: String,
    scalars: Vec<(String, &'static str)>,
}

fn scalar(name: &'static str) -> Type {
    let scalars = match name {
        "v2f" | "v4f" | "wide" => {
            (0..if name == "v2f" { 2 } else { 4 }).map(|k| (format!("[{k}]"), "float")).collect()
        }
        _ => vec![(String::new(), name)],
    };
    Type { name: name.to_owned(), scalars }
}

/// Statements that set `variable` to the value for `salt`, and others that check for it.
fn set_and_check(ty: &Type, variable: &str, salt: usize) -> [String; 2] {
    let value = |k: usize, scalar: &str| match (salt * 37 + k * 11) % 251 {
        number if scalar.contains("Complex") => format!("({scalar})({number}.5 - {number}i)"),
        number if scalar == "__int128" => format!("((__int128){number} << 70 | 5)"),
        number => format!("({scalar})({number} - 100)"),
    };
    let each = |write: &dyn Fn(String, String) -> String| {
        ty.scalars
            .iter()
            .enumerate()
            .map(|(k, (path, scalar))| write(format!("{variable}{path}"), value(k, scalar)))
            .join(" ")
    };
    [
        each(&|place, value| format!("{place} = {value};")),
        each(&|place, value| format!("CHECK({place} == {value});")),
    ]
}

/// The callers, with `main`, and the callees. With `has_avx`, there are 32-byte vectors too.
pub fn programs(seed: u64, n_functions: usize, has_avx: bool) -> [String; 2] {
    let mut rng = Rng::with_seed(seed);
    let mut shared = "#include <stdarg.h>\n#include <stdio.h>\n#define CHECK(holds) if (!(holds)) printf(\"%s: %s\\n\", __func__, #holds)\n\
        typedef float v2f __attribute__((vector_size(8))), v4f __attribute__((vector_size(16)));\n\
        typedef double wide __attribute__((vector_size(32)));\n".to_owned();
    let mut types = SCALARS.into_iter().chain(has_avx.then_some("wide")).map(scalar).collect_vec();
    for number in 0..24 {
        let field = |k| {
            let ty = if rng.bool() {
                scalar(["int", "float", "double", "long", "short"][rng.usize(..5)])
            } else {
                types[rng.usize(..types.len())].clone()
            };
            (
                format!("{} m{k};", ty.name),
                ty.scalars.into_iter().map(move |(path, scalar)| (format!(".m{k}{path}"), scalar)),
            )
        };
        let (fields, scalars): (Vec<_>, Vec<_>) = (0..1 + number % 4).map(field).unzip();
        writeln!(
            shared,
            "struct {}s{number} {{ {} }};",
            if number % 11 == 10 { "__attribute__((packed)) " } else { "" },
            fields.join(" ")
        )
        .unwrap();
        types.push(Type {
            name: format!("struct s{number}"),
            scalars: scalars.into_iter().flatten().collect(),
        });
    }
    let (mut callers, mut callees) = (shared.clone() + "int main(void) {\n", shared);
    for number in 0..n_functions {
        let (n_named, n_unnamed) = (rng.usize(1..14), if number % 3 == 0 { rng.usize(1..12) } else { 0 });
        let mut pick = |is_named: bool| loop {
            let end = if rng.bool() { SCALARS.len() } else { types.len() };
            let index = rng.usize(..end);
            let is_plain = types[index]
                .scalars
                .iter()
                .all(|(path, scalar)| !path.contains('[') && *scalar != "__float128");
            if is_named || index < N_UNPROMOTED || (index > SCALARS.len() && is_plain) {
                break &types[index];
            }
        };
        let (result, args) = (pick(true), (0..n_named + n_unnamed).map(|k| pick(k < n_named)).collect_vec());
        let params = (0..n_named)
            .map(|k| format!("{} a{k}", args[k].name))
            .chain((n_unnamed > 0).then(|| "...".to_owned()))
            .join(", ");
        let (prototype, [set_result, check_result]) =
            (format!("{} f{number}({params})", result.name), set_and_check(result, "r", number));
        writeln!(callers, "{{ {prototype};").and(writeln!(callees, "{prototype} {{")).unwrap();
        for (k, ty) in args.iter().enumerate() {
            let [set, check] = set_and_check(ty, &format!("a{k}"), number + k + 1);
            let start = if k == n_named {
                format!("va_list list; va_start(list, a{});", k - 1)
            } else {
                String::new()
            };
            let fetch =
                if k >= n_named { format!("{0} a{k} = va_arg(list, {0});", ty.name) } else { String::new() };
            writeln!(callers, "  {} a{k}; {set}", ty.name)
                .and(writeln!(callees, "  {start} {fetch} {check}"))
                .unwrap();
        }
        let list = (0..args.len()).map(|k| format!("a{k}")).join(", ");
        writeln!(callers, "  {} r = f{number}({list}); {check_result} }}", result.name).unwrap();
        writeln!(callees, "  {} r; {set_result} return r;\n}}", result.name).unwrap();
    }
    [callers + "puts(\"done\");\n}\n", callees]
}
