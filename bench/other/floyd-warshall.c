/* Shortest paths between all pairs of nodes. */
#include "../harness.h"

enum { N = SIZE(2800, 77) };
#define D(i, j) AT(D, n, i, j)

KERNEL void kernel(int n, int MATRIX(D, DIM(N, n))) {
  for (int via = 0; via < n; via++)
    for (int from = 0; from < n; from++)
      for (int to = 0; to < n; to++) {
        int detour = D(from, via) + D(via, to);
        D(from, to) = detour < D(from, to) ? detour : D(from, to);
      }
}

int main(void) {
  void *D = integers(N * N, 9999);
  TIMED(kernel(ARG(N), D));
  hash_bytes(D, N * N * sizeof(int));
  return finish();
}
