/* The table of edit distances between two strings' prefixes.
 * Style: int and char, a row of m + 1 cells, a min helper. */
#include "harness.h"

static int min(int a, int b) { return a < b ? a : b; }

KERNEL void kernel(int n, int m, const char *s, const char *t, int *d) {
  for (int i = 1; i <= n; i++)
    for (int j = 1; j <= m; j++) {
      int replace = d[(i - 1) * (m + 1) + j - 1] + (s[i - 1] != t[j - 1]);
      d[i * (m + 1) + j] = min(replace, min(d[(i - 1) * (m + 1) + j], d[i * (m + 1) + j - 1]) + 1);
    }
}

int main(int argc, char **argv) {
  h_init(argc, argv);
  int n = h_size(6007, 61), m = h_size(5003, 47), *d = h_alloc((size_t)(n + 1) * (m + 1), sizeof *d);
  char *s = h_alloc(n, 1), *t = h_alloc(m, 1);
  for (int i = 0; i < n; i++) s[i] = h_rand() % 4, d[(i + 1) * (m + 1)] = i + 1;
  for (int j = 0; j < m; j++) t[j] = h_rand() % 4, d[j + 1] = j + 1;
  h_start();
  kernel(n, m, s, t, d);
  h_stop();
  h_hash(d, (size_t)(n + 1) * (m + 1) * sizeof *d);
  return h_finish();
}
