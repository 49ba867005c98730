/* The cheapest order for a chain of matrix products. */
#include "harness.h"

KERNEL void kernel(int n, const int *p, long *m) {
  for (int length = 2; length <= n; length++)
    for (int i = 0; i + length <= n; i++) {
      int j = i + length - 1;
      long best = INT64_MAX;
      for (int k = i; k < j; k++) {
        long cost = m[i * n + k] + m[(k + 1) * n + j] + (long)p[i] * p[k + 1] * p[j + 1];
        if (cost < best) best = cost;
      }
      m[i * n + j] = best;
    }
}

int main(int argc, char **argv) {
  h_init(argc, argv);
  int n = h_size(1001, 77), *p = h_alloc(n + 1, 4);
  long *m = h_alloc(n * n, 8);
  for (int i = 0; i <= n; i++) p[i] = 1 + h_rand() % 200;
  h_start();
  kernel(n, p, m);
  h_stop();
  h_hash(m, (size_t)n * n * sizeof *m);
  return h_finish();
}
