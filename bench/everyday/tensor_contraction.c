/* A contraction of two four-index tensors over two indices, as in coupled-cluster theory.
 * Style: double, long indices, an index macro. */
#include "harness.h"

#define AT(a, b, c, d) ((((a) * n + (b)) * n + (c)) * n + (d))

KERNEL void kernel(long n, double *r, const double *t, const double *v) {
  for (long a = 0; a < n; a++)
    for (long b = 0; b < n; b++)
      for (long i = 0; i < n; i++)
        for (long j = 0; j < n; j++)
          for (long c = 0; c < n; c++)
            for (long k = 0; k < n; k++) r[AT(a, b, i, j)] += t[AT(a, c, i, k)] * v[AT(k, b, c, j)];
}

int main(int argc, char **argv) {
  h_init(argc, argv);
  long n = h_size(27, 9), count = n * n * n * n;
  double *r = h_doubles(count, -1, 1), *t = h_doubles(count, -1, 1), *v = h_doubles(count, -1, 1);
  h_start();
  kernel(n, r, t, v);
  h_stop();
  h_hash(r, count * sizeof *r);
  return h_finish();
}
