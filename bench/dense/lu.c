/* Doolittle's LU factorisation in place, row by row, without pivoting. */
#include "../harness.h"

enum { N = SIZE(2000, 233) };
#define A(i, j) AT(A, n, i, j)

KERNEL void kernel(int n, real MATRIX(A, DIM(N, n))) {
  for (int row = 0; row < n; row++) {
    for (int col = 0; col < row; col++) {
      for (int k = 0; k < col; k++) A(row, col) -= A(row, k) * A(k, col);
      A(row, col) /= A(col, col);
    }
    for (int col = row; col < n; col++)
      for (int k = 0; k < row; k++) A(row, col) -= A(row, k) * A(k, col);
  }
}

int main(void) {
  void *A = dominant(N);
  TIMED(kernel(ARG(N), A));
  hash(A, N * N);
  return finish();
}
