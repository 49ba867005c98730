/* The longest common subsequence, in one row and a scalar for the diagonal. */
#include "harness.h"

KERNEL void kernel(int n, int m, const char *a, const char *b, int *row) {
  for (int i = 0; i < n; i++) {
    int diagonal = 0;
    for (int j = 1; j <= m; j++) {
      int above = row[j];
      if (a[i] == b[j - 1])
        row[j] = diagonal + 1;
      else
        row[j] = above > row[j - 1] ? above : row[j - 1];
      diagonal = above;
    }
  }
}

int main(int argc, char **argv) {
  h_init(argc, argv);
  int n = h_size(6001, 61), m = h_size(8003, 77), *row = h_alloc(m + 1, 4);
  char *a = h_alloc(n, 1), *b = h_alloc(m, 1);
  for (int i = 0; i < n; i++) a[i] = h_rand() % 4;
  for (int j = 0; j < m; j++) b[j] = h_rand() % 4;
  h_start();
  kernel(n, m, a, b, row);
  h_stop();
  h_hash(row, (size_t)(m + 1) * sizeof *row);
  return h_finish();
}
