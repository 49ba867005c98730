/* Nussinov's recurrence: the most base pairs that a strand of RNA can form without crossings. */
#include "../harness.h"

enum { N = SIZE(2500, 77) };
#define P(i, j) AT(P, n, i, j)

KERNEL void kernel(int n, int *base, int MATRIX(P, DIM(N, n))) {
  for (int i = n - 2; i >= 0; i--)
    for (int j = i + 1; j < n; j++) {
      int best = P(i + 1, j - 1) + (j > i + 1 && base[i] + base[j] == 3);
      for (int cut = i; cut < j; cut++) {
        int apart = P(i, cut) + P(cut + 1, j);
        best = apart > best ? apart : best;
      }
      P(i, j) = best;
    }
}

int main(void) {
  void *base = integers(N, 4), *P = integers(N * N, 1);
  TIMED(kernel(ARG(N), base, P));
  hash_bytes(P, N * N * sizeof(int));
  return finish();
}
