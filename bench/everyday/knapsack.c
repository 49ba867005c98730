/* The 0/1 knapsack, in one row. */
#include "harness.h"

KERNEL void kernel(int n, int limit, const int *weight, const int *value, int *best) {
  for (int i = 0; i < n; i++)
    for (int c = limit; c >= weight[i]; c--)
      if (best[c - weight[i]] + value[i] > best[c]) best[c] = best[c - weight[i]] + value[i];
}

int main(int argc, char **argv) {
  h_init(argc, argv);
  int n = h_size(2001, 27), m = h_size(50000, 500), *w = h_alloc(n, 4), *v = h_alloc(n, 4), *best = h_alloc(m + 1, 4);
  for (int i = 0; i < n; i++) w[i] = 1 + h_rand() % 200, v[i] = h_rand() % 999;
  h_start();
  kernel(n, m, w, v, best);
  h_stop();
  h_hash(best, (size_t)(m + 1) * sizeof *best);
  return h_finish();
}
