/* Pearson's correlation of m variables over n observations. X is standardised in place. */
#include "../harness.h"

enum { M = SIZE(1200, 71), N = SIZE(1400, 89) };
#define X(i, j) AT(X, m, i, j)
#define R(i, j) AT(R, m, i, j)

KERNEL void kernel(int m, int n, real MATRIX(X, DIM(M, m)), real MATRIX(R, DIM(M, m)), real *mean,
                   real *norm) {
  for (int v = 0; v < m; v++) {
    real total = 0;
    for (int s = 0; s < n; s++) total += X(s, v);
    mean[v] = total / n;
  }
  for (int v = 0; v < m; v++) {
    norm[v] = 0;
    for (int s = 0; s < n; s++) norm[v] += (X(s, v) - mean[v]) * (X(s, v) - mean[v]);
    norm[v] = norm[v] > 0 ? sqrt(norm[v]) : 1;
  }
  for (int s = 0; s < n; s++)
    for (int v = 0; v < m; v++) X(s, v) = (X(s, v) - mean[v]) / norm[v];
  for (int u = 0; u < m; u++) {
    R(u, u) = 1;
    for (int v = u + 1; v < m; v++) {
      R(u, v) = 0;
      for (int s = 0; s < n; s++) R(u, v) += X(s, u) * X(s, v);
      R(v, u) = R(u, v);
    }
  }
}

int main(void) {
  void *X = reals(N * M), *R = reals(M * M), *mean = reals(M), *norm = reals(M);
  TIMED(kernel(ARG(M), ARG(N), X, R, mean, norm));
  hash(R, M * M);
  return finish();
}
