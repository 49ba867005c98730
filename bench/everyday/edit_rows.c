/* Edit distance in two rows that swap. */
#include "harness.h"

KERNEL void kernel(int n, int m, const char *a, const char *b, int *previous, int *current) {
  for (int i = 1; i <= n; i++) {
    current[0] = i;
    for (int j = 1; j <= m; j++) {
      int cost = previous[j - 1] + (a[i - 1] != b[j - 1]);
      if (previous[j] + 1 < cost) cost = previous[j] + 1;
      if (current[j - 1] + 1 < cost) cost = current[j - 1] + 1;
      current[j] = cost;
    }
    int *other = previous;
    previous = current;
    current = other;
  }
}

int main(int argc, char **argv) {
  h_init(argc, argv);
  int n = h_size(9001, 61), m = h_size(8003, 77), *rows = h_alloc(2 * (m + 1), 4);
  char *a = h_alloc(n, 1), *b = h_alloc(m, 1);
  for (int i = 0; i < n; i++) a[i] = h_rand() % 4;
  for (int j = 0; j < m; j++) b[j] = h_rand() % 4, rows[j + 1] = j + 1;
  h_start();
  kernel(n, m, a, b, rows, rows + m + 1);
  h_stop();
  h_hash(rows, (size_t)2 * (m + 1) * sizeof *rows);
  return h_finish();
}
