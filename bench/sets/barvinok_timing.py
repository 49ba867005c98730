"""Times barvinok's counting. The arguments and the output are those of crates/rhomb-schedule/examples/timing.rs."""

import sys
from time import perf_counter

import islpy


def measure(text):
    start = perf_counter()
    points = islpy.Set(text)
    middle = perf_counter()
    count = points.card()
    alone = perf_counter() - middle
    return str(count), alone, perf_counter() - start


for path in sys.argv[3:]:
    results, alone, whole = zip(*(measure(open(path).read()) for _ in range(int(sys.argv[2]))))
    print(f"{results[0]}\n@ {min(alone):e} {min(whole):e}")
