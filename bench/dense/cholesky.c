/* A = L L' in the lower triangle of A, row by row. */
#include "../harness.h"

enum { N = SIZE(2000, 233) };
#define A(i, j) AT(A, n, i, j)

KERNEL void kernel(int n, real MATRIX(A, DIM(N, n))) {
  for (int row = 0; row < n; row++)
    for (int col = 0; col <= row; col++) {
      real rest = A(row, col);
      for (int k = 0; k < col; k++) rest -= A(row, k) * A(col, k);
      if (col == row)
        A(row, row) = sqrt(rest);
      else
        A(row, col) = rest / A(col, col);
    }
}

int main(void) {
  void *A = dominant(N);
  TIMED(kernel(ARG(N), A));
  hash(A, N * N);
  return finish();
}
