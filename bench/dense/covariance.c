/* The sample covariance of m variables over n observations. X is centred in place. */
#include "../harness.h"

enum { M = SIZE(1200, 71), N = SIZE(1400, 89) };
#define X(i, j) AT(X, m, i, j)
#define C(i, j) AT(C, m, i, j)

KERNEL void kernel(int m, int n, real MATRIX(X, DIM(M, m)), real MATRIX(C, DIM(M, m)), real *mean) {
  for (int v = 0; v < m; v++) {
    real total = 0;
    for (int s = 0; s < n; s++) total += X(s, v);
    mean[v] = total / n;
  }
  for (int s = 0; s < n; s++)
    for (int v = 0; v < m; v++) X(s, v) -= mean[v];
  for (int u = 0; u < m; u++)
    for (int v = u; v < m; v++) {
      real total = 0;
      for (int s = 0; s < n; s++) total += X(s, u) * X(s, v);
      C(u, v) = C(v, u) = total / (n - 1);
    }
}

int main(void) {
  void *X = reals(N * M), *C = reals(M * M), *mean = reals(M);
  TIMED(kernel(ARG(M), ARG(N), X, C, mean));
  hash(C, M * M);
  return finish();
}
