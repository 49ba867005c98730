/* A binary search for each of many keys. Without `restrict`, nothing would bound the addresses in `table`. */
#include "harness.h"

KERNEL void kernel(int n, const int *restrict table, int m, const int *keys, int *restrict found) {
  for (int i = 0; i < m; i++) {
    int low = 0, high = n;
    while (low < high) {
      int middle = (low + high) / 2;
      if (table[middle] < keys[i])
        low = middle + 1;
      else
        high = middle;
    }
    found[i] = low;
  }
}

int main(int argc, char **argv) {
  h_init(argc, argv);
  int n = h_size(100003, 333), m = h_size(2000003, 1777), *table = h_alloc(n, 4), *keys = h_alloc(m, 4),
      *found = h_alloc(m, 4);
  for (int i = 1; i < n; i++) table[i] = table[i - 1] + h_rand() % 9;
  for (int i = 0; i < m; i++) keys[i] = h_rand() % (4 * n);
  h_start();
  kernel(n, table, m, keys, found);
  h_stop();
  h_hash(found, (size_t)m * sizeof *found);
  return h_finish();
}
