"""How long each algorithm must take at its large size, and a chart of speed-ups."""

import math

# Arithmetic in multiply-adds of doubles, divisions, and the bytes that must cross the memory bus. Two plain
# additions or multiplications count as one multiply-add, and an operation on 32 bits as half of one on 64.
WORK = {
    "2mm": (800 * 900 * (1100 + 1200), 0, 0),
    "3mm": (800 * 900 * 1000 + 900 * 1100 * 1200 + 800 * 900 * 1100, 0, 0),
    "cholesky": (2000**3 / 6, 0, 0),
    "correlation": (1200**2 * 1400 / 2, 0, 0),
    "covariance": (1200**2 * 1400 / 2, 0, 0),
    "doitgen": (150 * 140 * 160**2, 0, 0),
    "gemm": (1000 * 1100 * 1200, 0, 0),
    "lu": (2000**3 / 3, 0, 0),
    "syr2k": (1200**2 * 1000, 0, 0),
    "syrk": (1200**2 * 1000 / 2, 0, 0),
    "trmm": (1000**2 * 1200 / 2, 0, 0),
    "adi": (500 * 2 * 1000**2 * 5, 500 * 2 * 1000**2 * 2, 0),
    "atax": (0, 0, 8 * 1900 * 2100),
    "bicg": (0, 0, 8 * 1900 * 2100),
    "deriche": (0, 0, 8 * 4096 * 2160 * 3),
    "durbin": (2000**2, 0, 0),
    "fdtd-2d": (500 * 1000 * 1200 * 5.5, 0, 0),
    "floyd-warshall": (2800**3 / 2, 0, 0),
    "gemver": (0, 0, 8 * 2000**2 * 2),
    "gesummv": (0, 0, 8 * 1300**2 * 2),
    "gramschmidt": (1200 * 1000**2, 0, 0),
    "heat-3d": (500 * 2 * 118**3 * 4.5, 0, 0),
    "jacobi-1d": (500 * 2 * 2000 * 1.5, 0, 0),
    "jacobi-2d": (500 * 2 * 1298**2 * 2.5, 0, 0),
    "ludcmp": (2000**3 / 3, 0, 0),
    "mvt": (0, 0, 8 * 2000**2),
    "nussinov": (2500**3 / 6 / 2, 0, 0),
    "seidel-2d": (500 * 1998**2 * 4, 500 * 1998**2, 0),
    "symm": (1000**2 * 1200, 0, 0),
    "trisolv": (0, 0, 8 * 2000**2 / 2),
}


def share(program, seconds, rates):
    """The share of its tightest limit that a run reaches, and the name of that limit."""
    times = [amount / rate for amount, rate in zip(WORK[program], rates)]
    least, name = max(zip(times, ["FMA", "divider", "memory"]))
    return f"{least / seconds:.0%} of {name}"


def chart(rows):
    """An SVG with a pair of bars for each of `rows`: a label, Rhomb's speed-up and the best peer's."""
    left, scale, pitch = 150, 80, 18
    x = lambda ratio: left + scale * (1 + math.log2(max(ratio, 0.55)))
    height = pitch * len(rows) + 60
    parts = [f'<rect width="100%" height="100%" fill="white"/>']
    for power in range(7):
        parts.append(f'<path d="M{x(2**power)} 36V{height - 20}" stroke="#ccc"/>')
        parts.append(f'<text x="{x(2**power)}" y="{height - 6}" text-anchor="middle">{2**power}x</text>')
    colours = {"Rhomb": "#1f5fa8", "best of gcc, Polly and clang": "#e0a040"}
    for index, (name, colour) in enumerate(colours.items()):
        parts.append(f'<text x="{left + 70 * index}" y="20" fill="{colour}" font-weight="bold">{name}</text>')
    for index, (label, *ratios) in enumerate(sorted(rows, key=lambda row: -row[1])):
        y = 40 + pitch * index
        parts.append(f'<text x="{left - 8}" y="{y + 11}" text-anchor="end">{label}</text>')
        for offset, ratio, colour in zip([0, 7], ratios, colours.values()):
            parts.append(f'<rect x="{left}" y="{y + offset}" width="{x(ratio) - left:.0f}" height="7" fill="{colour}"/>')
    size = f'width="{left + 7.4 * scale:.0f}" height="{height}"'
    return f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">\n' + "\n".join(parts) + "\n</svg>\n"
