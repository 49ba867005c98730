/* Floyd and Warshall, with a test, and a table of next hops. */
#include "harness.h"

KERNEL void kernel(int n, int *d, int *next) {
  for (int k = 0; k < n; k++)
    for (int i = 0; i < n; i++)
      for (int j = 0; j < n; j++)
        if (d[i * n + k] + d[k * n + j] < d[i * n + j]) {
          d[i * n + j] = d[i * n + k] + d[k * n + j];
          next[i * n + j] = next[i * n + k];
        }
}

int main(int argc, char **argv) {
  h_init(argc, argv);
  int n = h_size(701, 77), *d = h_alloc(n * n, 4), *next = h_alloc(n * n, 4);
  for (int i = 0; i < n * n; i++) d[i] = h_rand() % 1000, next[i] = i % n;
  h_start();
  kernel(n, d, next);
  h_stop();
  h_hash(d, (size_t)n * n * sizeof *d);
  h_hash(next, (size_t)n * n * sizeof *next);
  return h_finish();
}
