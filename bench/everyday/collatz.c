/* The length of each Collatz sequence. */
#include "harness.h"

KERNEL void kernel(int n, int *length) {
  for (int i = 1; i < n; i++) {
    uint64_t x = i;
    int k = 0;
    while (x != 1) {
      x = x % 2 ? 3 * x + 1 : x / 2;
      k++;
    }
    length[i] = k;
  }
}

int main(int argc, char **argv) {
  h_init(argc, argv);
  int n = h_size(1000003, 1777), *length = h_alloc(n, 4);
  h_start();
  kernel(n, length);
  h_stop();
  h_hash(length, (size_t)n * sizeof *length);
  return h_finish();
}
