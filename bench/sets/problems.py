"""The inputs of the benchmark: the corpus, and problems recorded from compiling bench/."""

import itertools
import json
import re
import subprocess

# Sets with divisions, large coefficients and many chambers, beside the plain domains that bench/ gives.
COUNTS = [
    "[n] -> { [i, j] : 0 <= i < n and 0 <= j <= i and (i + j) mod 3 = 0 }",
    "[n, m] -> { [i, j] : 0 <= i < n and 0 <= j < m and 2i + 3j <= n + m }",
    "[n] -> { [i, j, k] : i, j, k >= 0 and 3i + 5j + 7k <= n }",
    "[n] -> { [i, j, k] : i, j, k >= 0 and 1001i + 2003j + 3007k <= n }",
    "[n] -> { [a, b, c, d] : a, b, c, d >= 0 and a + 5b + 10c + 25d = n }",
    "{ [a, b, c, d, e] : a, b, c, d, e >= 0 and 12223a + 12224b + 36674c + 61119d + 85569e = 89643482 }",
    "[n, m] -> { [t, u, i, j] : 0 <= i < n and i <= j < m and 32t <= i < 32t + 32 and 32u <= j < 32u + 32 }",
    "[n, m] -> { [t, u] : exists i, j : 0 <= i < n and i <= j < m and 32t <= i < 32t + 32 and 32u <= j < 32u + 32 }",
    "[n, m, p] -> { [i, j, k] : 0 <= i <= n and 0 <= j <= m and 0 <= k <= p and i + j + k <= n + 5 and j <= i + k }",
    "[n] -> { [a, b, c, d, e, f] : 0 <= a <= b <= c <= d <= e <= f < n }",
    "[s] -> { [a, b, c, d] : a, b, c, d >= 0 and a + b <= s and c + d <= s and a + c <= s and b + d <= s and a + b + c + d >= s }",
    "[n, b] -> { [x] : exists i, j : 0 <= i < n and 0 <= j < b and x = floor((i + 100j)/8) and b <= 50 }",
]


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def fpl(corpus, work):
    """The three recorded operations, and other ones on their operands and answers."""
    complement, eliminate, equal = ((corpus / f"fpl/{name}.txt").read_text().splitlines()[1:] for name in ("complement", "eliminate", "equal"))
    del equal[2::3]
    sets = sorted(set(complement + eliminate[1::2]))
    # Operands of one space, which the text up to the constraints gives once the entries' own are dropped.
    space = lambda text: re.sub(r"(?<=[\[,])[^\[\],]+(?=[\],])", "_", re.split(r" : |;| }", text[text.index("{"):])[0]) + text[: text.index("{")]
    pairs = [text for _, group in itertools.groupby(sorted(sets, key=space), space) for pair in itertools.pairwise(group) for text in pair]
    bounded = [text for text in eliminate[1::2] if re.search(r"S_\d+\[[a-z, ]+\]\] : 0 <= ", text) and " or " not in text and ">" not in text.split(":")[1]]
    operands = {"complement": complement[::2], "eliminate": eliminate[::2], "equal": equal, "empty": sets, "coalesce": sets, "project": sets}
    operands |= {name: pairs for name in ("union", "intersect", "subtract", "gist")}
    operands["lexmin"] = [text for text in bounded if text.count("0 <= ") >= text.split("->")[-1].split(":")[0].count(",") + 1]
    return [(f"fpl {name}", name, [write(work / f"{name}.txt", "\n".join(lines) + "\n")]) for name, lines in operands.items()]


def union(texts):
    """One union of values that have the same parameters."""
    texts = list(texts)
    return texts[0][: texts[0].index("{")] + "{ " + "; ".join(text[text.index("{") + 1 : text.rindex("}")] for text in texts) + " }" if texts else "{ }"


def record(root, folder):
    """For each nest of bench/: its flow problem, its schedule constraints, its schedule tree and its domains."""
    subprocess.run(["cargo", "build", "-q"], cwd=root, check=True)
    rhomb = lambda *args, text=None: subprocess.run([root / "target/debug/rhomb", *args], input=text, capture_output=True, text=True, check=True).stdout
    for source in sorted((root / "bench").glob("*/*.c")):
        if source.parent.name in ("dense", "everyday", "other"):
            (folder / source.stem).mkdir(parents=True, exist_ok=True)
            rhomb("cc", "-O2", "-c", source, "-o", folder / "unused.o", "--rhomb-all", f"--rhomb-export-jscop={folder / source.stem}")
    for path in sorted(folder.glob("*/*.jscop")):
        statements = json.loads(path.read_text())["statements"]
        accesses = lambda is_read: union(a["relation"] for s in statements for a in s["accesses"] if (a["kind"] == "read") == is_read)
        names = f"D := {union(s['domain'] for s in statements)}; S := {union(s['schedule'] for s in statements)} * D; R := {accesses(True)} * D; W := {accesses(False)} * D;"
        queries = "D; S; R; W; coalesce ((last W before R under S)[0] + (last W any R before W under S)[1]);"
        domain, order, reads, writes, dependences = rhomb("sets", "calc", text=names + queries).splitlines()
        write(path.with_suffix(".ai"), f'sink: "{reads}"\nmust_source: "{writes}"\nschedule_map: "{order}"\n')
        write(path.with_suffix(".war.ai"), f'sink: "{writes}"\nmust_source: "{writes}"\nmay_source: "{reads}"\nschedule_map: "{order}"\n')
        constraints = f'domain: "{domain}"\n' + "".join(f'{key}: "{dependences}"\n' for key in ("validity", "proximity", "coincidence"))
        write(path.with_suffix(".sc"), constraints)
        write(path.with_suffix(".st"), rhomb("sets", "schedule", text=constraints))
        write(path.with_suffix(".set"), max((s["domain"] for s in statements), key=len))


def classes(root, work, is_wanted):
    """The name, the kind of operation and the files of each class."""
    corpus, recorded = root.parent / "shared/corpus", work / "recorded"
    kinds = {"flow": "ai", "schedule": "sc", "tree": "st", "map": "in", "count": "set"}
    found = fpl(corpus, work) if corpus.exists() else []
    for kind, extension in kinds.items():
        folder = corpus / "isl" / ("codegen" if kind in ("tree", "map") else kind)
        found.append((f"corpus {kind}", kind, sorted(folder.rglob(f"*.{extension}"))))
        if is_wanted(f"recorded {kind}") and not recorded.exists():
            record(root, recorded)
        distinct = {path.read_text(): path for path in sorted(recorded.rglob(f"*.{extension}"))}
        found.append((f"recorded {kind}", kind, list(distinct.values())))
    found.append(("harder count", "count", [write(work / f"count{index}.txt", text) for index, text in enumerate(COUNTS)]))
    return [entry for entry in found if entry[2] and is_wanted(entry[0])]
